"""Proves an answer over the whole domain of its task, and says which cases are then worth running."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from labkit.ops.domain import Case, Domain
from wrapcheck import AllSizes, NotFollowed, Step, prove_sizes, words


class Proofs:
    """One for each mode of each domain. Each is tried when it is first needed."""

    def __init__(self, steps_of: Callable[[Case], Sequence[Step]], domains: Sequence[Domain]) -> None:
        self.steps_of, self.domains = steps_of, domains
        self._tried: dict[tuple[int, str], AllSizes | NotFollowed] = {}

    def why_not(self) -> str:
        """Empty if every size of every domain is proved."""
        for _, _, proof in self._each():
            if isinstance(proof, NotFollowed):
                return str(proof)
            if risk := proof.first_risk:
                return f"{words.place_of(risk.place)}{risk.why}"
        return ""

    def counterexamples(self) -> Iterator[Case]:
        """Cases that may fail. They are candidates, and only a run shows that one does."""
        return self._cases(AllSizes.examples)

    def gaps(self) -> Iterator[Case]:
        """For each proof, a case in which an output may be left unwritten in part."""
        for domain, mode, proof in self._each():
            if isinstance(proof, AllSizes):
                steps = self.steps_of(domain.case(domain.usual, mode))
                outputs = {
                    name
                    for step in steps
                    for name, right in step.expect.items()
                    if not (right.accumulated or right.keeps_fill)
                }
                yield from (
                    domain.case(sizes, mode) for sizes in itertools.islice(proof.gaps(outputs).examples(), 1)
                )

    def paths(self) -> Iterator[Case]:
        """The smallest case for each store of each launch, so that every path's values are compared."""
        return self._cases(AllSizes.paths)

    def _cases(self, sizes_of: Callable[[AllSizes], Iterator[dict[str, int]]]) -> Iterator[Case]:
        for domain, mode, proof in self._each():
            if isinstance(proof, AllSizes):
                yield from (domain.case(sizes, mode) for sizes in sizes_of(proof))

    def _each(self) -> Iterator[tuple[Domain, str, AllSizes | NotFollowed]]:
        for k, domain in enumerate(self.domains):
            for mode in (domain.proved_modes or domain.modes) if domain.sizes else ():
                if (k, mode) not in self._tried:
                    self._tried[k, mode] = self._prove(domain, mode)
                yield domain, mode, self._tried[k, mode]

    def _prove(self, domain: Domain, mode: str) -> AllSizes | NotFollowed:
        def steps_at(sizes: Mapping[str, Any]) -> Sequence[Step]:
            return self.steps_of(domain.settings_at(sizes, mode))

        try:
            proof = prove_sizes(steps_at, domain.ranges)
        except NotFollowed as error:
            return error
        proof.forbid_refusals()
        if domain.keeps_int:
            proof.forbid_launches(lambda kernel: not kernel.endswith("<int>"), domain.keeps_int)
        return proof
