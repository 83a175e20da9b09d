"""How long a user waits: for small kernels that are hard on the checker, and for `labkit ci`.

It uses an empty cache, so the times include compiling.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INDEX = "long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;"
ROUND = "h = (h ^ (h >> 15)) * 2654435761u + 1u;  // labkit: wraps\n"
NEST = "".join(f"for (int {name} = 0; {name} < n; {name}++)\n" for name in "abcdef")
# For each: the kernel's body, the number of blocks, the threads of each, the elements of x, and n.
HARD = {
    "A marked hash of 40 rounds": (
        f"{INDEX}\nunsigned h = i;\n{ROUND * 40}x[h % n] = 1;",
        *(2**22, 256, 2**30, 2**30),
    ),
    "Six nested loops, proved": (
        f"{NEST}x[((((a * n + b) * n + c) * n + d) * n + e) * n + f] = 1;",
        *(1, 1, 30**6, 30),
    ),
    "Six nested loops, with a bug": (
        f"{NEST}x[((((a * n + b) * n + c) * n + d) * n + e) * n + f] = 1;",
        *(1, 1, 50**6, 50),
    ),
    "60,000 calls of sinf, in an unrolled loop": (
        "float s = x[0];\nfor (int k = 0; k < n; k++) {\n" + "s = sinf(s);\n" * 100 + "}\nx[0] = s;",
        *(1, 1, 1, 600),
    ),
    "1,500 calls of sinf, with no loop": (
        "float s = x[0];\n" + "s = sinf(s);\n" * 1500 + "x[0] = s;",
        1,
        1,
        1,
        1,
    ),
}
FILES = 100


def write(path: Path, body: str, grid: int, block: int, elements: int, n: int) -> None:
    path.with_suffix(".cu").write_text(
        f"__global__ void k(float* x, int n) {{\n{body}\n}}\n", encoding="utf-8"
    )
    args = [{"name": "x", "shape": elements, "dtype": "float32"}, {"name": "n", "value": n}]
    path.with_suffix(".json").write_text(json.dumps({"grid": grid, "block": block, "args": args}), "utf-8")


def timed(title: str, folder: Path, *words: str) -> None:
    variables, start = os.environ | {"LABKIT_CACHE": str(folder / ".cache")}, time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "labkit", *words], cwd=folder, env=variables, capture_output=True
    )
    print(f"{time.monotonic() - start:5.1f} s  status {done.returncode}  {title}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, case in HARD.items():
            write(folder / "hard", *case)
            timed(title, folder, "check", "hard.cu", "--launch", "hard.json")
        (folder / "many").mkdir()
        for k in range(FILES):
            write(folder / "many" / f"k{k}", f"{INDEX}\nif (i < n) x[i] = {k};", 2**22, 256, 2**30, 2**30)
        timed(f"labkit ci, {FILES} small files", folder, "ci", "many")
        timed("The same again", folder, "ci", "many")


if __name__ == "__main__":
    main()
