"""What is checked and what was found, as plain data: launches, launch files, reports and their wording."""

from wrapcheck.model import words

__all__ = ["words"]
