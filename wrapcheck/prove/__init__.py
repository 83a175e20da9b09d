"""The prover shows for every thread at once that no wrap reaches a sink and no access is out of bounds.
Otherwise it names threads that may fail. docs/proof.md has the method and its limits."""

from wrapcheck.prove.coverage import covers
from wrapcheck.prove.problem import Problem
from wrapcheck.prove.proof import Open, Proof, Witness

__all__ = ["Open", "Problem", "Proof", "Witness", "covers"]
