import random

import pytest

from wrapcheck import LabkitError, read_text, write_whole

TEXT = "// Größe, 索引\nint a = 1;\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_file_reads_the_same_in_any_unicode_encoding(tmp_path, encoding, newline):
    (tmp_path / "k.cu").write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(tmp_path / "k.cu", 1000) == TEXT


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("Größe", "cp1252"), ("索引溢出", "gbk"), ("Größe", "utf-16-le"), ("Größe", "utf-16-be")],
)
def test_code_survives_an_encoding_that_must_be_guessed(tmp_path, comment, encoding):
    (tmp_path / "k.cu").write_bytes(f"// {comment}\nint a = 1;\n".encode(encoding))
    assert read_text(tmp_path / "k.cu", 1000).split("\n")[1:] == ["int a = 1;", ""]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x" * 101, "limit of 100 bytes"),
        (b"\x7fELF\2\1\1" + bytes(9) + b"\3\0>\0", "not a text file"),
        (None, "cannot read"),
    ],
)
def test_a_file_that_cannot_be_source_is_refused(tmp_path, data, cause):
    if data:
        (tmp_path / "k.cu").write_bytes(data)
    with pytest.raises(LabkitError, match=cause):
        read_text(tmp_path / "k.cu", 100)


COMMENTS = {
    "cp1252": ["Größe", "é", "für", "naïve — “index”", "µs", "© 2025", "½"],
    "gbk": ["索引溢出", "块"],
    "big5": ["索引溢位"],
    "shift_jis": ["添字の桁あふれ", "表示"],
    "euc_kr": ["색인"],
    "cp1251": ["индекс", "я"],
    "utf-8": ["索引", "é", "→ ✓ 🙂", "²³¹"],
    **{encoding: ["plain", "é", "索引"] for encoding in ("utf-16", "utf-16-le", "utf-16-be")},
}
CODE = ["int a = 1;", "x[i] = y[i * n + j];", "#include <cstdint>", "}", '{"grid": [1, 2], "a": {}}', "+-+-"]


@pytest.mark.parametrize("encoding", COMMENTS)
def test_no_guess_garbles_the_code(tmp_path, encoding):
    draw = random.Random(0)
    for _ in range(60):
        code, comment = draw.choices(CODE, k=draw.randint(2, 12)), draw.choice(COMMENTS[encoding])
        (tmp_path / "k.cu").write_bytes("\n".join([f"/* {comment}*/", *code]).encode(encoding))
        first, *rest = read_text(tmp_path / "k.cu", 10_000).split("\n")
        assert rest == code and first.startswith("/* ") and first.endswith("*/")
        assert comment in first or encoding != "utf-8"


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    write_whole(tmp_path / "new" / "a", b"old")
    with pytest.raises(TypeError):
        write_whole(tmp_path / "new" / "a", "not bytes")
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [b"old"]
