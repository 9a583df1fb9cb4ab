import os
import pty
import signal
import subprocess
import sys

import pytest

from cudaemu.toolchain.toolkit import tool, toolkit_libraries

PROGRAM = """// na\xefve
#include <cstdio>
#include "value.h"
__global__ void show() { printf("%d on sm_%d\\n", VALUE, __CUDA_ARCH_LIST__ / 10); }
int main(int count, char** arguments) {
    show<<<1, 1>>>();
    cudaDeviceSynchronize();
    for (int i = 1; i < count; i++) puts(arguments[i]);
    return count - 1;
}
"""


@pytest.fixture
def folder(tmp_path):
    """The program as an editor on Windows saves it."""
    folder = tmp_path / "mes données"
    (folder / "my include").mkdir(parents=True)
    (folder / "mäin 1.cu").write_bytes(b"\xef\xbb\xbf" + PROGRAM.replace("\n", "\r\n").encode("latin-1"))
    (folder / "my include" / "value.h").write_text("#define VALUE 1\n")
    return folder


def test_builds_only_when_something_that_it_read_has_changed(folder, tmp_path, cli):
    log = tmp_path / "compiler.log"
    compiler = tmp_path / "logging-g++"
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec g++ "$@"\n')
    compiler.chmod(0o755)

    def run(*more):
        log.unlink(missing_ok=True)
        done = cli(
            "run", "mäin 1.cu", "-Imy include", "-ccbin", compiler, *more, cwd=folder, CUDAEMU_CACHE_DIR=tmp_path
        )
        assert done.stderr == ""
        return done.stdout, done.returncode, log.exists()

    assert run() == ("1 on sm_90\n", 0, True)
    assert run("--", "--check", "a b") == ("1 on sm_90\n--check\na b\n", 2, False)
    (folder / "my include" / "value.h").touch()
    assert run() == ("1 on sm_90\n", 0, False)
    (folder / "my include" / "value.h").write_text("#define VALUE 2\n")
    assert run() == ("2 on sm_90\n", 0, True)
    (folder / "value.h").write_text("#define VALUE 3\n")  # It hides the other.
    assert run() == ("3 on sm_90\n", 0, True)
    for program in tmp_path.glob("builds/*/*"):
        if program.name != "record.json":
            program.write_bytes(b"damaged")
    assert run() == ("3 on sm_90\n", 0, True)


def test_concurrent_runs_with_a_cache_that_cannot_be_made(folder, tmp_path):
    environment = os.environ | {"CUDAEMU_CACHE_DIR": "/dev/null/cache", "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "cudaemu", "run", "--device", "t4", "mäin 1.cu", "-I", "my include"]
    runs = [subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [run.communicate(timeout=120)[0] for run in runs] == ["1 on sm_75\n"] * 2


def test_a_program_from_nvidias_nvcc_runs_under_exec(folder, cli):
    (folder / "nvidia-cudart.so").symlink_to(toolkit_libraries() / "libcudart.so.13")  # -Xlinker splits at spaces.
    libraries = "-Xlinker=nvidia-cudart.so"
    build = [tool("nvcc"), "mäin 1.cu", "-Imy include", "-cudart=none", "-cudadevrt=none", libraries, "-o", "stock"]
    subprocess.run(build, cwd=folder, check=True)
    done = cli("exec", "--", "./stock", "-h", cwd=folder)
    assert (done.stdout, done.returncode) == ("1 on sm_75\n-h\n", 1), done.stderr


def test_a_source_error_shows_the_compilers_message(tmp_path, cli):
    (tmp_path / "bad.cu").write_text("#include <cufft.h>\n")
    done = cli("run", tmp_path / "bad.cu")
    assert done.returncode == 1
    assert "bad.cu:1" in done.stderr
    assert "cufft is one of NVIDIA's closed libraries" in done.stderr


def test_a_program_that_ptxas_would_refuse_does_not_pass(tmp_path, cli):
    (tmp_path / "big.cu").write_text(
        "__global__ void k(int i) { __shared__ volatile char big[50000]; big[i] = 1; }\nint main() { k<<<1, 1>>>(0); }"
    )
    done = cli("run", tmp_path / "big.cu")
    assert done.returncode == 1
    assert "too much shared data" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "name at least one source"),
        (["run", "absent.cu"], "there is no file absent.cu"),
        (["run", "--device", "voodoo2", "x.cu"], "choose one of"),
        (["nvcc", "$(touch oops).cu"], "rename"),
        (["exec", "--", "absent-command"], "there is no command absent-command"),
        (["frobnicate"], "usage: cudaemu"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message, tmp_path, cli):
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_command_keeps_its_own_signals(cli):
    assert cli("exec", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_progress_shows_on_a_terminal_and_not_in_a_pipe():
    script = "import time, cudaemu.progress as p\np.QUIET_SECONDS = 0\nwith p.progress('thinking'): time.sleep(0.3)"
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", script], stderr=terminal, check=True)
    shown = os.read(screen, 1000)
    assert b"thinking" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
