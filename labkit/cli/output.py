"""What the commands share in printing."""

import json
import math
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(data: Any) -> None:
    click.echo(json.dumps(_finite(data), indent=1))


def _finite(data: Any) -> Any:
    """JSON has no NaN or infinity, so they become strings."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data


def progress(text: str) -> None:
    click.echo(text, err=True)
