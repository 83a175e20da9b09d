"""The prover shows for every thread at once that no wrap reaches a sink and no access is out of bounds.
Otherwise it names threads that may fail. docs/internals/prover.md has the method and its limits."""

from wrapcheck.prove.all_sizes import AllSizes, Part, Risk
from wrapcheck.prove.coverage import covers
from wrapcheck.prove.ledger import Start
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.proof import Count, Open, Proof, Witness
from wrapcheck.prove.sizes import NotFollowed, Ranges, branches
from wrapcheck.prove.solver import Solver

__all__ = [
    "AllSizes",
    "Count",
    "NotFollowed",
    "Open",
    "Part",
    "Problem",
    "Proof",
    "Ranges",
    "Risk",
    "Solver",
    "Start",
    "Witness",
    "branches",
    "covers",
]
