"""`labkit progress`: grades the exercises in learners' saved notebooks."""
