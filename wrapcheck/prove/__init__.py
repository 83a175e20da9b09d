"""The prover: shows for every thread at once that no wrap reaches a sink and no access strays, or names
threads that may. docs/proof.md has the method and its limits."""

from wrapcheck.prove.problem import Problem
from wrapcheck.prove.proof import Open, Proof, Witness

__all__ = ["Open", "Problem", "Proof", "Witness"]
