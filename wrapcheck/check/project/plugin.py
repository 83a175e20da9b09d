"""`pytest --labkit` ends with a table of the checks that the tests made. Without that it does nothing.

pytest loads this in every project that has labkit installed, whatever its release. So it uses nothing that
an old pytest lacks, and it imports the rest only when asked.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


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


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may make checks as it is imported."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)


def _start(config: pytest.Config, options: object) -> None:
    asked = any(
        getattr(options, f"labkit{more}") for more in ("", "_sarif", "_require_proof", "_require_launched")
    )
    if asked and not config.pluginmanager.has_plugin("labkit-table"):
        from wrapcheck.check.project.pytest_table import Table

        config.pluginmanager.register(Table(config), "labkit-table")
