"""Downloads a pinned release from pip's index, and unpacks it. Nothing of it is built or installed."""

import hashlib
import io
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wrapcheck import LabkitError, cache_folder


@dataclass(frozen=True)
class Release:
    package: str
    version: str
    file: str
    sha256: str
    only: str = ""  # the one folder of it to unpack

    def unpacked(self) -> Path:
        folder = cache_folder() / "corpus" / f"{self.package}-{self.sha256[:16]}-{self.only}".rstrip("-")
        if not folder.exists():
            data = download(self)
            if (found := hashlib.sha256(data).hexdigest()) != self.sha256:
                raise LabkitError(f"{self.file} has the SHA-256 {found}, but {self.sha256} is pinned")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                self._unpack(data, Path(draft, "all")).rename(folder)
        return folder

    def _unpack(self, data: bytes, into: Path) -> Path:
        if self.file.endswith(".whl"):
            with zipfile.ZipFile(io.BytesIO(data)) as wheel:
                wheel.extractall(into, [name for name in wheel.namelist() if name.startswith(self.only)])
            return into
        with tarfile.open(fileobj=io.BytesIO(data)) as sdist:
            wanted = (member for member in sdist if member.name.partition("/")[2].startswith(self.only))
            sdist.extractall(into, wanted, filter="data")
        (top,) = into.iterdir()
        return top


def download(release: Release) -> bytes:
    """With pip's settings and its session. `pip download` would run an sdist's build backend."""
    from pip._internal.commands import create_command

    command: Any = create_command("download")
    options, _ = command.parse_args([])
    with command._build_session(options) as session:
        finder = command._build_package_finder(options, session, ignore_requires_python=True)
        for candidate in finder.find_all_candidates(release.package):
            if candidate.link.filename == release.file:
                response = session.get(candidate.link.url_without_fragment)
                response.raise_for_status()
                return bytes(response.content)
    raise LabkitError(f"pip's index has no {release.file}")
