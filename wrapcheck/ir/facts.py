"""What the source says and its PTX does not. A front end adds it to the PTX as one comment."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Literal

_COMMENT = "// source facts: "


@dataclass(frozen=True)
class Folded:
    """An overflow among constants, which the compiler has worked out and left no instruction for."""

    file: str
    line: int
    used: tuple[str, int]  # the file and line of the code that uses the result
    function: str = ""  # the symbol of that code's function, if it is known
    kind: Literal["overflow", "narrowing"] = "overflow"
    signed: bool = True  # it is signed arithmetic, which no mark accepts
    question: bool = False  # it may be intentional
    evaluated: bool = True  # or else the constant could not be worked out, and only may overflow
    exact: int | None = None
    machine: int | None = None
    bits: int = 32


@dataclass
class SourceFacts:
    folded: list[Folded] = field(default_factory=list)
    # A file, a line, and what is done to an integer there: "store s32", "narrow u8", or "field 24" for a
    # store to a bit field of that width.
    types: set[tuple[str, int, str]] = field(default_factory=set)
    # If the entry only calls a launcher: the name, the file and the line of that, and then of each parameter.
    launcher: list[tuple[str, str, int]] = field(default_factory=list)

    def signedness(self, place: tuple[str, int], action: str, bits: int) -> str:
        """Of what the line does at this width: "s" or "u", "?" if it has both, and "" if it has neither."""
        found = [sign for sign in "su" if (*place, f"{action} {sign}{bits}") in self.types]
        return "?" if found[1:] else "".join(found)

    def comment(self) -> str:
        facts = {"folded": [asdict(one) for one in self.folded], "types": sorted(self.types)}
        return f"\n{_COMMENT}{json.dumps(facts | {'launcher': self.launcher})}\n"

    @classmethod
    def read(cls, ptx: str) -> "SourceFacts":
        facts = cls()
        for comment in map(json.loads, re.findall(f"\n{_COMMENT}(.*)", ptx)):
            facts.folded += [Folded(**one | {"used": tuple(one["used"])}) for one in comment["folded"]]
            facts.types |= {tuple(entry) for entry in comment["types"]}
            facts.launcher = [tuple(entry) for entry in comment.get("launcher", [])]
        return facts
