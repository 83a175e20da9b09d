"""Catches the launches of Python code, which runs on stand-ins for its arrays. Nothing reaches a GPU."""

from wrapcheck.catch.frameworks import catching, stand_in
from wrapcheck.catch.recorder import Caught, Recorder
from wrapcheck.catch.script import Script

__all__ = ["Caught", "Recorder", "Script", "catching", "stand_in"]
