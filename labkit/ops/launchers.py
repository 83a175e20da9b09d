"""Reads an op's own launchers, which all spell their launches out."""

import re

from wrapcheck import Kernel, functions

_LAUNCH = re.compile(r"(?P<instance>(?P<kernel>\w+)(<\w+>)?)<<<.*?>>>\((?P<arguments>.*?)\);", re.DOTALL)


def first_launch(source: str, launcher: str) -> re.Match[str]:
    function = next(found for found in functions(source) if found.name == launcher)
    launch = _LAUNCH.search(source, function.start, function.stop)
    assert launch
    return launch


def first_kernel(launcher: Kernel) -> Kernel:
    return launcher.using(first_launch(launcher.source, str(launcher.name))["instance"])
