"""Shapes whose commas could be thousands. Reports print numbers that way, so people type them that way."""

import math
import re

from wrapcheck import parse_shape, words

_THOUSANDS = re.compile(r"(?<![\w.^])(?<!\*\*)[1-9]\d{0,2}(,\d{3})+(?![\w.])")
# Whoever writes 32769,1,256,256 does not mark thousands.
_PLAIN = re.compile(r"\d{4}")


def other_reading(text: str) -> str | None:
    """`text` with such commas as underscores, or None if it has none."""

    def joined(word: re.Match[str]) -> str:
        if _PLAIN.search(word[0]):
            return word[0]
        return _THOUSANDS.sub(lambda number: number[0].replace(",", "_"), word[0])

    other = re.sub(r"\S+", joined, text)
    return other.strip() if other != text else None


def cautions(name: str, shape: object) -> tuple[str, ...]:
    """How a shape was read, if it is text that can be read in two ways."""
    if not isinstance(shape, str) or not (other := other_reading(shape)):
        return ()
    sizes = parse_shape(shape, name)
    said = (
        f"`{name}={shape.strip()}` was read as {len(sizes)} dimensions, {' x '.join(map(str, sizes))}, "
        f"with {words.count(math.prod(sizes), 'element')}. If commas mark thousands, write {other}."
    )
    return (said,)
