"""A child Python that runs pickled tasks. It ends when its input closes, so it never outlives its parent."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import IO, Any

from wrapcheck.model.errors import LabkitError

Progress = Callable[[str], None]  # is told what a task is doing


class Lost(Exception):
    """The child died or ran out of time. The text says which, and what it was doing."""


class Child:
    """Use it in a `with` block. `wrapper` is a program to run Python under, and `name` is for messages."""

    def __init__(self, wrapper: Sequence[str] = (), name: str = "the GPU's process") -> None:
        self.name = name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._replies: queue.Queue[Any] = queue.Queue()
        self.process = subprocess.Popen(
            [*wrapper, sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        _listen(self.process.stdout, self._replies.put, lambda: self._replies.put(("ended", None)))

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        try:
            with contextlib.suppress(OSError):
                self.process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(3)
        finally:
            self.process.kill()
            self.process.wait()
            self._log.close()

    def run(
        self,
        task: Callable[[Progress], Any],
        timeout: float,
        progress: Progress | None = None,
        until: Callable[[], object] = lambda: False,
    ) -> Any:
        """What `task` returns there, or None once `until()` holds. It is given a function for progress."""
        import cloudpickle

        try:
            request = cloudpickle.dumps(task)
        except Exception as error:
            raise LabkitError(f"a formula cannot be sent to the GPU's process: {error}") from error
        assert self.process.stdin
        with contextlib.suppress(OSError):  # it has died, and its replies will say so
            _send(self.process.stdin, request)
        deadline, stage = time.monotonic() + timeout, "starting"
        while time.monotonic() < deadline:
            try:
                kind, value = self._replies.get(timeout=0.1)  # Windows cannot interrupt a long wait
            except queue.Empty:
                if until():
                    return None
                continue
            if kind == "result":
                return value
            if kind == "error":
                raise value
            if kind == "ended":
                raise Lost(f"{self.name} died while {stage}. {self._last_words()}".strip())
            stage = value
            if progress:
                progress(stage)
        raise Lost(f"stopped at the time limit of {timeout:g} s, while {stage}")

    def _last_words(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 500))
        return self._log.read().decode(errors="replace")


def serve() -> None:
    """The child's side. The pipes move off the standard streams, which a kernel's printf writes to."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[bytes] = queue.Queue()
    _listen(incoming, requests.put, lambda: os._exit(0))  # even in the middle of a kernel
    while True:
        request = requests.get()
        try:
            reply = "result", _unpack(request)(lambda text: _send(outgoing, ("progress", text)))
        except LabkitError as error:
            reply = "error", error
        except Exception:
            reply = "error", RuntimeError(f"in a child process:\n{traceback.format_exc()}")
        _send(outgoing, reply)


def _unpack(request: bytes) -> Any:
    try:
        return pickle.loads(request)
    except (ImportError, AttributeError) as error:
        raise LabkitError(f"the GPU's process cannot import a formula: {error}") from None


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(pipe: Any, receive: Callable[[Any], None], end: Callable[[], None]) -> None:
    def listen() -> None:
        with contextlib.suppress(Exception), pipe:  # the end of the pipe, perhaps within a message
            while True:
                receive(pickle.load(pipe))
        end()

    threading.Thread(target=listen, daemon=True).start()
