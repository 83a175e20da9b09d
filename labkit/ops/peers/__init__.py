"""Lesson 10's programs, each of which fills `rows` by `cols` bytes with 1. Those with a bug go by letters."""

import hashlib
import json
from pathlib import Path

from labkit.ops.op import Op, Setting, Settings
from wrapcheck import Expect, Kernel, Step, Tensor, read_text, tokens, whole

FOLDER = Path(__file__).parent
COLS, FEW_ROWS = 1024, 1000
# Each program's full size: a row past its threshold, so that few threads fail; or the most that it takes.
ROWS = {
    "a": 2**21 + 1,
    "b": 2**21 + 1,
    "c": 2**21 + 1,
    "d": 2**22 + 1,
    "e": 2**21 - 2**10 + 1,
    "f": 2**21 + 1,
    "guarded": 2**21 - 1,
    "checked": 2**22 + 1,
}


def fingerprint(stem: str) -> str:
    """Changes with a program's text, since the tools name its lines; and with its test and its sizes."""
    source, test = (read_text(FOLDER / f"{name}.cu", 2**20) for name in (stem, "main"))
    return hashlib.sha256(
        json.dumps([source, tokens(test), COLS, FEW_ROWS, ROWS[stem]]).encode()
    ).hexdigest()[:20]


def _steps(code: Kernel, version: str, settings: Settings) -> list[Step]:
    """What main.cu does."""
    rows, cols = settings["rows"], settings["cols"]
    args = {"out": Tensor((rows, cols), "int8"), "rows": rows, "cols": cols}
    if "chosen" in tokens(code.source):
        args |= {"chosen": Tensor(rows, "int32", lambda i: i), "count": Tensor(1, "uint32", [rows])}
    return [Step(code.function("launch"), args, {"out": Expect(lambda i: i * 0 + 1)}, by_name=True)]


def _program(stem: str) -> Op:
    return Op(
        name=f"peers/{stem}",
        summary=f"{ROWS[stem]:,} rows of {COLS:,} bytes",
        lesson=10,
        listed=False,
        versions=("buggy",),
        settings=[
            Setting("rows", str(ROWS[stem]), "a size", whole),
            Setting("cols", str(COLS), "a size", whole),
        ],
        steps=_steps,
        file=lambda *_: f"{stem}.cu",
    )


OPS = tuple(map(_program, ROWS))
