"""What the search for a patch found: the diff, and what was proved, in plain sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wrapcheck.model import words
from wrapcheck.model.report import Report
from wrapcheck.patch.source import Source
from wrapcheck.patch.unified import folder_for, unified


@dataclass(frozen=True)
class Patch:
    """If it has `files`, then `checked` is the report on exactly those bytes."""

    original: Report
    files: Mapping[Source, bytes] = field(default_factory=dict)  # the new contents of each
    checked: Report | None = None  # it is clean, or else it is clean wherever `size_check` holds
    cautions: tuple[str, ...] = ()
    size_check: str = ""
    why: str = ""  # there is no patch
    checks: int = 0  # how many were made

    @property
    def folder(self) -> Path:
        """Where to apply the diff."""
        return folder_for([source.path for source in self.files if source.path])

    def diff(self) -> bytes:
        return b"".join(
            unified(s.path.relative_to(self.folder).as_posix() if s.path else s.name, s.data, data)
            for s, data in self.files.items()
        )

    def sentences(self) -> list[str]:
        """What the patch fixes and what was proved of it, or else why there is none."""
        if self.checked is None:
            return [f"No patch. {self.why}", *self.proved()]
        said = [f"Without the patch: {words.headline(self.original)}", *self.proved()]
        if self.folder != Path.cwd().resolve():
            said.append(f"The files are not below this folder, so apply the patch in {self.folder}.")
        return said

    def proved(self) -> list[str]:
        said = self._of_check(self.checked) if self.checked else []
        if self.size_check:
            said.append(f"Size check: {self.size_check}")
        return said + [f"Caution: {caution}" for caution in self.cautions]

    def _of_check(self, report: Report) -> list[str]:
        if self.size_check:
            return [
                "With the patch, the first failure is a limit that no wider type can lift. "
                f"{report.findings[0].message} "
                "The patch is verified only where this size check holds, so add it to the host code."
            ]
        said = [f"With the patch, {report.title} was checked again, and is clean."]
        if report.search:
            said = ["With the patch, the search was made again, and is clean.", words.searched(report.search)]
        if "rejected" in report.outcome.values():
            said.append("The code's own size check now rejects this size.")
        elif not (report.search and report.search.all_sizes):
            said.append(words.headline(report))
        if not report.search:
            said.append("Other sizes were not checked. Pass `--vary` to get a patch for a range of sizes.")
        if report.evidence.triton:
            said.append(
                "Triton compiles other code for other dtypes and constants, so run your own tests too."
            )
        return [" ".join(said), *(f"{label}: {sentence}" for label, sentence in words.reservations(report))]
