"""Triton gives an integer argument 64 bits only if its value needs them, so small sizes have other types."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch


@contextlib.contextmanager
def compiling_narrow() -> Iterator[set[str]]:
    """Within it, each kernel is also compiled with int32 arguments. Yields the names of those that fail."""
    from triton.compiler import ASTSource

    broken: set[str] = set()
    make_ir = ASTSource.make_ir

    def make_both(source: Any, *args: Any, **options: Any) -> Any:
        module = make_ir(source, *args, **options)
        fixed = {one.name for one in source.fn.params if one.annotation_type}
        narrow = copy.copy(source)
        narrow.signature = {
            name: kind if name in fixed else _narrowed(kind) for name, kind in source.signature.items()
        }
        if narrow.signature != source.signature:
            try:
                make_ir(narrow, *args, **options)
            except Exception:  # Triton has no one class for a kernel that it rejects
                broken.add(source.name)
        return module

    with patch.object(ASTSource, "make_ir", make_both):
        yield broken


def _narrowed(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return getattr(kind, "_make", tuple)(map(_narrowed, kind))
    return "i32" if kind == "i64" else kind
