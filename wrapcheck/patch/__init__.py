"""Looks for a small change that removes an overflow, and checks the changed source again."""
