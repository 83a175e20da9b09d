"""Checks the form of a launch file by the JSON Schema that editors get, so that the two cannot differ."""

import difflib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from wrapcheck.model.errors import LabkitError

SCHEMA_FILE = Path(__file__).with_name("launch.schema.json")
_TYPES: dict[str, tuple[Any, str]] = {
    "string": (str, "a name, in quotes"),
    "boolean": (bool, "true or false"),
    "object": (Mapping, "an object"),
    "array": (list | tuple, "a list, in the order of the declaration"),
}


def require_form(entry: Any, kind: str, what: str) -> None:
    """Checks the keys of one object, and their plain types. `what` names the object in the error."""
    needed, known = _definitions()[kind]["required"], _definitions()[kind]["properties"]
    if not isinstance(entry, Mapping):
        raise LabkitError(f"{what} must be an object with {', '.join(needed)}")
    for key, value in entry.items():
        if key not in known:
            near = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f'did you mean "{near[0]}"?' if near else f"it takes {', '.join(known)}"
            raise LabkitError(f'{what} has an unknown key "{key}": {hint}')
        wanted, described = _TYPES.get(known[key].get("type"), (object, ""))
        if not isinstance(value, wanted):
            examples = "".join(f", such as {json.dumps(one)}" for one in known[key].get("examples", ()))
            raise LabkitError(f'"{key}" must be {described}{examples}')
    if missing := [key for key in needed if key not in entry]:
        raise LabkitError(f'{what} needs "{missing[0]}"')


@cache
def _definitions() -> dict[str, Any]:
    return dict(json.loads(SCHEMA_FILE.read_bytes())["$defs"])
