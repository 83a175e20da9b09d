"""What is checked and what was found, as plain data: launches, launch files, reports and their wording."""
