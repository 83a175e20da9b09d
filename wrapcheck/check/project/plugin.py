"""`pytest --labkit` ends with a table of the checks that the tests made. Without that it does nothing.

pytest loads this in every project that has labkit installed, whatever its release. So it uses nothing that
an old pytest lacks, and it imports the rest only when asked.
"""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from wrapcheck.check.grow import DEFAULT_SECONDS


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("labkit", "32-bit index overflow in CUDA kernels")
    group.addoption(
        "--labkit", action="store_true", help="End with a table of the checks; fail unless all are clean."
    )
    group.addoption("--labkit-sarif", type=Path, metavar="FILE", help="Also write them as SARIF.")
    group.addoption(
        "--labkit-require-proof", action="store_true", help="Also fail on a check that is not proved."
    )
    group.addoption(
        "--labkit-require-launched", action="store_true", help="Also fail on a kernel that no test launches."
    )
    group.addoption(
        "--labkit-grow", action="store_true", help="Run with no GPU, and check each call at larger sizes."
    )
    group.addoption("--labkit-save", type=Path, metavar="FOLDER", help="Write its rows as launch files.")
    group.addoption("--labkit-arch", metavar="TARGET", help="The target that it simulates.")
    group.addoption(
        "--labkit-timeout",
        type=float,
        default=DEFAULT_SECONDS,
        metavar="SECONDS",
        help="Its CPU time for one call.",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """A conftest.py may make checks, or ask for a GPU, as it is imported."""
    _start(early_config, early_config.known_args_namespace)
    if growing := early_config.pluginmanager.get_plugin("labkit-grow"):
        yield from growing.watched("conftest.py", str(early_config.rootpath / "conftest.py"))
    else:
        yield


def pytest_configure(config: pytest.Config) -> None:
    options = config.option
    has_timeout = options.labkit_timeout != DEFAULT_SECONDS
    if not options.labkit_grow and (options.labkit_save or options.labkit_arch or has_timeout):
        raise pytest.UsageError("--labkit-save, --labkit-arch and --labkit-timeout need --labkit-grow")
    _start(config, options)


def _start(config: pytest.Config, options: Any) -> None:
    if options.labkit_grow:
        if not config.pluginmanager.has_plugin("labkit-grow"):
            from wrapcheck.check.project.pytest_grow import Growing

            config.pluginmanager.register(Growing(config, options), "labkit-grow")
        return
    asked = any(
        getattr(options, f"labkit{more}") for more in ("", "_sarif", "_require_proof", "_require_launched")
    )
    if asked and not config.pluginmanager.has_plugin("labkit-table"):
        from wrapcheck.check.project.pytest_table import Table

        config.pluginmanager.register(Table(config), "labkit-table")
