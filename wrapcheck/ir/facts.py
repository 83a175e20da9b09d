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
    exact: int | None = None
    machine: int | None = None
    bits: int = 32


@dataclass
class SourceFacts:
    folded: list[Folded] = field(default_factory=list)
    stores: set[tuple[str, int, str]] = field(default_factory=set)  # file, line and a type such as "s32"

    def comment(self) -> str:
        facts = {"folded": [asdict(one) for one in self.folded], "stores": sorted(self.stores)}
        return f"\n{_COMMENT}{json.dumps(facts)}\n"

    @classmethod
    def read(cls, ptx: str) -> "SourceFacts":
        comment = re.search(f"\n{_COMMENT}(.*)", ptx)
        if not comment:
            return cls()
        facts = json.loads(comment[1])
        folded = [Folded(**one | {"used": tuple(one["used"])}) for one in facts["folded"]]
        return cls(folded, {tuple(store) for store in facts["stores"]})
