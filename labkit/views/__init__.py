"""Text, HTML and pictures of a Report. Nothing here runs a kernel, and no output varies between runs."""

from labkit.views.basics import plot_indices, plot_threads, plot_wrap
from labkit.views.binary import bits
from labkit.views.code import diff, show_source
from labkit.views.outcomes import plot_outcomes, table
from labkit.views.report import html, summary, text
from labkit.views.tensors import picture

__all__ = [
    "bits",
    "diff",
    "html",
    "picture",
    "plot_indices",
    "plot_outcomes",
    "plot_threads",
    "plot_wrap",
    "show_source",
    "summary",
    "table",
    "text",
]
