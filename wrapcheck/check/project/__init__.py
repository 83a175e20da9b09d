"""Checks a whole project, from a folder of launch files or from pytest, and reports as a table or SARIF."""
