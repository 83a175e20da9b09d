"""The errors a user can cause. Each message names the cause; the command line prints it and exits with 2."""

from wrapcheck.model.terminal import printable


class LabkitError(ValueError):
    """Bad input, or a request that this machine cannot serve. Users know it by this name."""

    def __str__(self) -> str:
        return printable(super().__str__())  # it may quote the user's source


class CompileError(LabkitError):
    """The compiler refused the source."""


class TooLarge(LabkitError):
    """A tensor is larger than any that can be described."""


class Unavailable(LabkitError):
    """The request needs something that is missing here: a GPU, its memory, a compiler or a recording."""


class CannotSimulate(LabkitError):
    """A launcher needs something that we lack, which the text names. The verdict is then inconclusive."""


class NoLaunch(LabkitError):
    """There is no launch at this size: a fill does not fit, or a Python launcher raises or launches nothing.

    A search passes over such a size.
    """
