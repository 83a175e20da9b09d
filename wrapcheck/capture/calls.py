"""Notes which calls of the user's functions took tensors and launched kernels."""

import contextlib
import dis
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from wrapcheck.capture.arguments import Arguments, has_stand_in
from wrapcheck.capture.call_state import CallState
from wrapcheck.capture.recorder import Caught, Recorder, is_users, package_of

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_TEST_RUNNERS = ("_pytest", "pluggy", "unittest")  # what they call is a test or a fixture
_AUTOGRAD = "torch.autograd.function"


@dataclass(eq=False)
class Noted:
    """A call, with its arguments as they were when it began."""

    frame: FrameType
    arguments: Arguments
    first: int  # how many actions the recorder had by then
    applied: Any = None  # the `autograd.Function`, if this is its `apply`
    launches: list[Caught] = field(default_factory=list)
    inner: list["Noted"] = field(default_factory=list)
    state: CallState = field(default_factory=CallState)

    @property
    def function(self) -> Callable[..., Any]:
        """A frame has no attribute for its function, but once it has ended it refers to it."""
        if self.applied:
            return self.applied.apply
        parts = gc.get_referents(self.frame)
        return next(f for f in parts if inspect.isfunction(f) and f.__code__ is self.frame.f_code)


@contextlib.contextmanager
def noting(recorder: Recorder) -> Iterator[list[Noted]]:
    """Gathers the outermost calls.

    A call that did not return, or that takes an object which may hide sizes, gives way to the calls within
    it, if those made all of its launches.
    """
    calls, stack = list[Noted](), list[Noted]()

    def profile(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            if begun := _begun(frame, len(recorder.actions)):
                stack.append(begun)
            for call in stack if frame.f_code.co_flags & inspect.CO_OPTIMIZED else ():
                call.state.note(frame)
        elif event == "return" and stack and stack[-1].frame is frame:
            call = stack.pop()
            call.launches = [one for one in recorder.actions[call.first :] if isinstance(one, Caught)]
            (stack[-1].inner if stack else calls).extend(_chosen(call))

    before = sys.getprofile()
    sys.setprofile(profile)
    try:
        yield calls
    finally:
        sys.setprofile(before)
        for call in (call for call in calls if not call.applied):
            call.state.add_closure(call.function)


def _chosen(call: Noted) -> list[Noted]:
    if not call.launches:
        return []
    frame = call.frame
    call.state.end(frame)
    returned = dis.opname[frame.f_code.co_code[frame.f_lasti]].endswith(("RETURN_VALUE", "RETURN_CONST"))
    if returned and not call.arguments.objects:
        return [call]
    if {one for inner in call.inner for one in inner.launches} == set(call.launches):
        return call.inner
    return [call, *call.inner]


def _begun(frame: FrameType, first: int) -> Noted | None:
    code = frame.f_code
    if code.co_name == "apply" and frame.f_globals.get("__name__") == _AUTOGRAD:
        values = frame.f_locals
        if "cls" in values and has_stand_in(values["args"]):
            return Noted(frame, Arguments.of(values["args"], values["kwargs"]), first, values["cls"])
    if code.co_flags & _RESUMABLE or not code.co_flags & inspect.CO_OPTIMIZED or not is_users(frame):
        return None
    values, count = frame.f_locals, code.co_argcount + code.co_kwonlyargcount
    if not has_stand_in(tuple(values.get(name) for name in code.co_varnames)):
        return None
    if frame.f_back and package_of(frame.f_back) in _TEST_RUNNERS:
        return None
    args = [values[name] for name in code.co_varnames[: code.co_argcount]]
    options = {name: values[name] for name in code.co_varnames[code.co_argcount : count]}
    rest = iter(code.co_varnames[count:])
    if code.co_flags & inspect.CO_VARARGS:
        args += values[next(rest)]
    if code.co_flags & inspect.CO_VARKEYWORDS:
        options |= values[next(rest)]
    if args and any(kind.__module__ == _AUTOGRAD for kind in type(args[0]).__mro__):
        return None  # autograd's context serves only once
    return Noted(frame, Arguments.of(args, options), first)
