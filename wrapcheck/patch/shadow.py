"""Lets a check read edited copies of some files, under their own paths. The files stay as they are."""

import builtins
import contextlib
import io
import os
import tempfile
import tokenize
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any
from unittest.mock import patch


@contextlib.contextmanager
def shadowing(contents: Mapping[Path, bytes]) -> Iterator[list[Path]]:
    """`contents` is by resolved path. Yields the list of the files that are opened within it."""
    opened: list[Path] = []
    copies: dict[Path, Path] = {}
    get_code = SourceFileLoader.get_code

    def redirected(original: Callable[..., Any]) -> Callable[..., Any]:
        def open_copy(file: Any, *args: Any, **options: Any) -> Any:
            if isinstance(file, str | os.PathLike):
                opened.append(Path(os.fsdecode(file)).absolute())
                file = copies.get(Path(os.path.realpath(opened[-1])), file)
            return original(file, *args, **options)

        return open_copy

    def code_of(loader: SourceFileLoader, name: str) -> Any:
        """No .pyc file is read or written for an edited module."""
        edited = contents.get(Path(os.path.realpath(loader.path)))
        return get_code(loader, name) if edited is None else loader.source_to_code(edited, loader.path)

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for number, (path, data) in enumerate(contents.items()):
            copies[path] = Path(folder, str(number))
            copies[path].write_bytes(data)
        for module in (builtins, io, tokenize):  # Triton gets a function's text through `tokenize`
            stack.enter_context(patch.object(module, "open", redirected(module.open)))
        stack.enter_context(patch.object(SourceFileLoader, "get_code", code_of))
        yield opened
