"""`--check` on whole programs. Each in bugs/ says on its first line what it must be reported as."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from checks.marked_cases import lines_named, read_cases

HERE = Path(__file__).parent
HOST_CASES = read_cases(HERE / "host_cases.cu")


def kinds_in(stderr):
    return re.findall(r"^cudaemu: ([a-z-]+):", stderr, re.MULTILINE)


@pytest.mark.parametrize("source", sorted((HERE / "bugs").glob("*.cu")), ids=lambda path: path.stem)
def test_finds_the_bug_that_a_gpu_tolerates(source, cli):
    lines = source.read_text().splitlines()
    kind = lines[0].removeprefix("// expect: ")
    done = cli("run", "--check", source)
    assert kinds_in(done.stderr) == ([] if kind == "none" else [kind]), done.stderr
    assert (done.returncode == 0) == (kind == "none")
    for number, line in enumerate(lines, 1):
        if line.endswith("<-- here"):
            assert re.search(rf"{source.name}:{number}\b.*\n +{re.escape(line.strip())}", done.stderr), done.stderr


@pytest.fixture(scope="module")
def host_program(cli, tmp_path_factory):
    program = tmp_path_factory.mktemp("checks") / "host_cases"
    done = cli("nvcc", HERE / "host_cases.cu", "-o", program)
    assert done.returncode == 0, done.stderr
    return program


def run(program, case, **variables):
    return subprocess.run([program, case], env=os.environ | variables, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("name", HOST_CASES)
def test_host_side_bugs_name_their_calls(host_program, name, tmp_path):
    (kind,), marked = HOST_CASES[name]
    done = run(host_program, name, CUDAEMU_CHECK="1", CUDAEMU_CHECK_JSON=str(tmp_path / "found.json"))
    findings = json.loads((tmp_path / "found.json").read_text())
    assert [f["kind"] for f in findings] == kinds_in(done.stderr) == ([] if kind == "none" else [kind]), done.stderr
    assert done.returncode == (kind != "none")
    assert marked <= {line for f in findings for line in lines_named(f["parties"], HERE / "host_cases.cu")}, done.stderr


@pytest.mark.parametrize("kinds", ["", "0", "race,missing-sync", "no-leak"])
def test_a_kind_that_is_off_is_not_reported(host_program, kinds):
    done = run(host_program, "pinned_leaked", CUDAEMU_CHECK=kinds)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_unknown_kind_is_refused(host_program, cli):
    for done in (run(host_program, "pinned_leaked", CUDAEMU_CHECK="leaks"), cli("exec", "--check=leaks", "--", "true")):
        assert done.returncode != 0
        assert "there is no check called 'leaks'" in done.stderr


def test_the_processes_of_a_command_share_one_file(host_program, cli, tmp_path):
    path = tmp_path / 'a "file".json'
    path.write_text("stale")
    cli("exec", "--check-json", path, "--", "sh", "-c", '"$0" pinned_leaked; "$0" freed_twice', host_program)
    assert [finding["kind"] for finding in json.loads(path.read_text())] == ["leak", "use-after-free"]
