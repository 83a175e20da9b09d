"""Catches the launches of Python code, which runs on stand-ins for its arrays. Nothing reaches a GPU."""

from wrapcheck.capture.frameworks import catching, stand_in
from wrapcheck.capture.recorder import Caught, Recorder
from wrapcheck.capture.script import Script

__all__ = ["Caught", "Recorder", "Script", "catching", "stand_in"]
