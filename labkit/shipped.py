"""The PTX of every source in the lessons. With it they run without NVRTC, and alike on every machine."""

from pathlib import Path

ARCHIVE = Path(__file__).with_suffix(".zip")
