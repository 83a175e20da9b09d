"""How a project's flags and its compile_commands.json are read. None of this runs nvcc."""

import json
from pathlib import Path

import pytest

from wrapcheck import LabkitError
from wrapcheck.frontend import commands

SOURCE = Path("src/k.cu")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in commands.AMBIENT:
        monkeypatch.delenv(name, raising=False)
    for folder in ("src", "other", "build"):
        Path(folder).mkdir()


def read(*entries):
    whole = [{"directory": ".", "file": "../src/k.cu"} | entry for entry in entries]
    Path("build/compile_commands.json").write_text("\ufeff" + json.dumps(whole), encoding="utf-8")
    return commands.from_database(Path("build"), SOURCE)


def test_what_chooses_the_output_is_dropped_and_the_rest_is_kept():
    Path("build/includes.rsp").write_text('-I"../a b" -isystem /opt/x\r\n', encoding="utf-8")
    command = read(
        {
            "command": "ccache /opt/cuda/bin/nvcc -DN=4 --options-file includes.rsp -g -G -dopt on "
            '-Xcompiler -g "--generate-code=arch=compute_90a,code=[sm_90a]" '
            "-gencode arch=compute_100,code=sm_100 -arch=sm_80 "
            "-Xlinker -rpath=$ORIGIN -MD -MF k.d -x cu -dc ../src/k.cu -o k.o && nvcc -M ../src/k.cu"
        }
    )
    assert command.flags == ("-DN=4", "-I../a b", "-isystem", "/opt/x", "-Xcompiler", "-g", "-rdc=true")
    assert command.targets == ("80", "90a", "100")
    assert (command.compiler, command.folder) == ("/opt/cuda/bin/nvcc", Path("build").resolve())


def test_nvcc_s_own_variables_count_as_flags(monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-G -DWIDE")
    assert commands.from_flags("-DA", SOURCE).flags == ("-DA", "-DWIDE")


def test_a_file_of_the_same_name_is_not_the_file():
    other = {"file": "../other/k.cu", "arguments": ["nvcc", "-DOTHER"]}
    assert read(other, {"arguments": ["nvcc", "-DOWN"]}).flags == ("-DOWN",)
    with pytest.raises(LabkitError, match=r"no entry for .*which is another file"):
        read(other)


def test_entries_may_differ_only_in_their_targets_and_outputs():
    one = {"command": "nvcc -DT=int -arch=sm_80 -o a.o"}
    assert read(one, {"command": "nvcc -DT=int -arch=sm_90 -o b.o"}).targets == ("80", "90")
    with pytest.raises(LabkitError, match="differ in -DT=int -DT=long"):
        read(one, {"command": "nvcc -DT=long"})


def test_each_call_of_nvcc_counts_and_no_other_program_does():
    assert read({"command": "nvcc -M -DA && nvcc -DB b.cu"}, {"command": "gcc -DC"}).flags == ("-DB",)
    with pytest.raises(LabkitError, match="differ in -DA -DB"):
        read({"command": "nvcc -DA && nvcc -DB"})


def test_the_last_arch_wins():
    assert commands.from_flags("-arch=sm_90 -arch sm_75", SOURCE).targets == ("75",)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "clang++ -x cuda"}, "calls clang.., not nvcc"),
        ({"command": "cd ../other && nvcc -I."}, "only a shell can follow"),
        ({"command": "CPATH=../other nvcc -c"}, "only a shell can follow"),
        ({}, 'needs a "command"'),
        ({"arguments": ["nvcc", 3]}, 'needs a "command"'),
        ({"command": "nvcc -D'A"}, "cannot be split"),
        ({"command": "nvcc -I"}, "needs a value"),
        ({"command": "nvcc -arch=best"}, "not one of nvcc's targets"),
        ({"command": "nvcc @gone.rsp"}, "cannot read .*gone.rsp"),
        ({"command": "nvcc @loop.rsp"}, "more than 64 files"),
        ({"file": 3}, "must be a list of objects"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(entry, said):
    Path("build/loop.rsp").write_text("@loop.rsp", encoding="utf-8")
    with pytest.raises(LabkitError, match=said):
        read(entry)


@pytest.mark.parametrize(
    "flags", [["-DA=$(id)"], ["-DA=`id`"], ["-Xcompiler", "-O2;id"], ["k.cu;"], ['-Ia";id;"'], ['-DA=\\";id']]
)
def test_what_nvcc_s_own_shell_would_run_is_refused(flags):
    with pytest.raises(LabkitError, match="would pass it to a shell"):
        commands.from_flags(flags, SOURCE)


def test_a_macro_may_hold_operators_and_quotes():
    flags = ("-DN=(1<<20)", "-D", 'S="a; b"', "-Ia & b")
    assert commands.from_flags(flags, SOURCE).flags == flags


def test_an_apostrophe_quotes_nothing_where_nvcc_does_the_splitting(monkeypatch):
    Path("more.rsp").write_text("-DA=it's -DINDEX=int -DB=it's", encoding="utf-8")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DC='c'")
    flags = commands.from_flags("'-DD=1 2' -optf more.rsp", SOURCE).flags
    assert flags == ("-DD=1 2", "-DA=it's", "-DINDEX=int", "-DB=it's", "-DC='c'")


def test_a_path_back_out_of_a_link_names_the_file_that_the_system_opens():
    Path("other/checks").mkdir()
    Path("linked").symlink_to("other/checks")
    assert commands.from_flags("", Path("linked/../k.cu")).source == Path("other/k.cu").resolve()
    assert commands.from_flags("", Path("src/../linked/k.cu")).source == Path("linked/k.cu").absolute()


def from_entry(folder, command):
    (folder / "db.json").write_text(json.dumps([{"directory": ".", "file": "k.cu", "command": command}]))
    return commands.from_database(folder / "db.json", folder / "k.cu")


@pytest.mark.parametrize(
    "flags", ["-I/proj/build/nvcc", "-I /proj/nvcc", "-isystem nvcc", "-DX -iquote a/nvcc", "-DCC=/bin/nvcc"]
)
def test_an_option_that_ends_in_nvcc_is_not_the_compiler(tmp_path, flags):
    command = from_entry(tmp_path, f"ccache /opt/nvcc {flags} -c k.cu -o nvcc.o")
    assert (command.compiler, " ".join(command.flags)) == ("/opt/nvcc", flags)
    with pytest.raises(LabkitError, match="calls clang, not nvcc"):
        from_entry(tmp_path, f"clang {flags} -c k.cu")


def test_a_command_is_split_by_the_rules_of_windows_there(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "ON_WINDOWS", True)
    words = r""""C:\CUDA 13\nvcc.exe" -DX=\"Release\" -IC:\it's\inc "-IC:\a b" -c k.cu"""
    command = from_entry(tmp_path, words)
    assert command.compiler == r"C:\CUDA 13\nvcc.exe"
    assert command.flags == ('-DX="Release"', r"-IC:\it's\inc", r"-IC:\a b")
