"""Keeps the cells under an open question out of sight, in JupyterLab and in the static pages.

It is all CSS, so a fold lifts it with no kernel. Where outputs cannot style the page, as in Colab, only the
lessons' own folds hide an answer.
"""

from labkit.views.markup import aside, fold

EXPLANATION = "labkit-why"  # the class of a fold in a lesson's prose that opens once the cell above has run
WAITING = "labkit-waiting"  # the class of a stepper that keeps such a fold shut until it has been used

_BEHIND = ".jp-Notebook:not(:has(.labkit-skip-all[open])) .jp-Cell:has(.labkit-skip:not([open])) ~ .jp-Cell"
_REACHED = (
    f'.jp-Cell:has(.jp-OutputArea-child):not(:has([data-mime-type$="stderr"], .{WAITING}))'
    f" + .jp-Cell .{EXPLANATION}"
)
# A hidden cell keeps its place and can take the focus, or the keyboard would lose its way.
STYLE = (
    f"{_BEHIND}{{padding-block:0;contain-intrinsic-size:0 !important;min-height:0 !important}}"
    f"{_BEHIND} > *{{display:none}}"
    f"{_BEHIND}.jp-mod-active::before{{display:block;padding:0.5em 6em;color:var(--jp-content-font-color2);"
    'content:"The rest is hidden until you answer or skip the question above. Shift+Tab goes back to it."}'
    "@supports selector(::details-content){"
    f"{_REACHED}::details-content{{content-visibility:visible}}{_REACHED} > summary{{display:none}}}}"
)


_WHOLE_LESSON = fold(
    "Show the whole lesson, with every answer", aside("Nothing is hidden now."), "labkit-skip-all"
)
CLOSED = f'<span class="labkit-skip"></span>{_WHOLE_LESSON}'  # it hides every later cell while it is shown


def gate(label: str) -> str:
    """A fold that hides every later cell until it is opened."""
    return fold(label, _WHOLE_LESSON, "labkit-skip")
