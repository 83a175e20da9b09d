import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from wrapcheck import cache
from wrapcheck.frontend import Kernel, clang, nvrtc

pytestmark = pytest.mark.skipif(nvrtc.version() is None, reason="needs NVRTC")

SOURCE = 'extern "C" __global__ void cache_probe(int* out) { *out = 41; }'
CHILD = f"""
import sys
from wrapcheck.frontend import Kernel, nvrtc
print("ready", flush=True)
sys.stdin.read()
print(nvrtc.compiled(Kernel.from_text({SOURCE!r}), None).ptx("debug").text, end="")
"""


def build():
    """Goes past the cache in memory, to the one on disk."""
    return nvrtc.compiled(Kernel.from_text(SOURCE), None).ptx("debug")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LABKIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_build_needs_no_compiler(folder, monkeypatch):
    first = build()
    monkeypatch.setattr(nvrtc, "compile_source", None)
    assert build() == first


def test_a_second_typed_build_needs_no_compiler(folder, monkeypatch):
    first = clang.compiled.__wrapped__(Kernel.from_text(SOURCE)).ptx()
    monkeypatch.setattr(clang, "compile_source", None)
    assert clang.compiled.__wrapped__(Kernel.from_text(SOURCE)).ptx() == first


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"not gzip",
        lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:],
    ],
    ids=["empty", "cut short", "foreign", "one bit"],
)
def test_a_corrupt_entry_is_replaced(folder, damage):
    first = build()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert build() == first
    assert cache.read(entry.stem).endswith(first.text)


def test_a_cache_that_cannot_be_created(folder):
    folder.write_text("a file is in the way, even for root", encoding="utf-8")
    assert "41" in build().text


def test_an_entry_that_can_be_neither_read_nor_replaced(folder):
    first = build()
    (entry,) = folder.iterdir()
    entry.unlink()
    (entry / "in the way").mkdir(parents=True)
    assert build() == first
    assert list(folder.iterdir()) == [entry]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a folder that even root cannot write to")
def test_a_read_only_cache(monkeypatch):
    monkeypatch.setenv("LABKIT_CACHE", "/proc/self")
    assert "41" in build().text


def test_thirty_threads_share_a_cache(folder):
    with ThreadPoolExecutor(30) as pool:
        builds = set(pool.map(lambda _: build(), range(30)))
    assert builds == {build()}
    assert len(list(folder.iterdir())) == 1


@pytest.mark.slow
def test_thirty_processes_share_a_cache(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    children = [subprocess.Popen([sys.executable, "-c", CHILD], **pipes) for _ in range(30)]
    greetings = {child.stdout.readline() for child in children}
    for child in children:  # lets them all go at once
        child.stdin.close()
    texts = {child.stdout.read() for child in children}
    assert {child.wait() for child in children} == {0}
    assert greetings == {"ready\n"}
    assert texts == {build().text}
    assert len(list(folder.iterdir())) == 1
