"""A project's checks as a whole: one table, a SARIF log, and a plugin for pytest."""
