"""Maintainers' scripts. docs/development.md says what each is for."""
