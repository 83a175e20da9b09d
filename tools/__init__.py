"""Maintainers' scripts. CONTRIBUTING.md says what each is for."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
