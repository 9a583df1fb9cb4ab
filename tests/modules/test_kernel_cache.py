"""The cache of compiled kernels, as a C program meets it."""

import hashlib
import os
import resource
import signal
import stat
import subprocess

import pytest

SOURCE = """
#include <cstdio>
__device__ int factor = 6;
__global__ void kernel(int n) { printf("%d\\n", factor * n); }
int main() {
    kernel<<<1, 1>>>(7);
    return cudaDeviceSynchronize();
}
"""


@pytest.fixture(scope="module")
def program(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("program")
    (folder / "main.cu").write_text(SOURCE)
    assert cli("nvcc", "main.cu", "-o", "main", cwd=folder).returncode == 0
    return folder / "main"


@pytest.fixture
def start(program, tmp_path):
    def start(before=None, **variables):
        defaults = {"CUDAEMU_CACHE_DIR": tmp_path / "cache", "TMPDIR": tmp_path}
        environment = os.environ | {name: str(value) for name, value in (defaults | variables).items()}
        pipe = subprocess.PIPE
        return subprocess.Popen([program], env=environment, stdout=pipe, stderr=pipe, text=True, preexec_fn=before)

    return start


def succeeds(process):
    output, errors = process.communicate(timeout=120)
    assert (output, errors, process.returncode) == ("42\n", "", 0)


def test_processes_share_it_and_a_warm_run_needs_no_python(start, tmp_path):
    for process in [start() for _ in range(3)]:
        succeeds(process)
    succeeds(start(CUDAEMU_PYTHON="/nonexistent"))
    assert stat.S_IMODE((tmp_path / "cache" / "kernels").stat().st_mode) == 0o700


def test_entries_end_with_their_blake2_digest_and_damaged_ones_are_made_again(start, tmp_path):
    def digest(data):
        return hashlib.blake2b(data, digest_size=16).hexdigest().encode()

    succeeds(start())
    originals = {entry: entry.read_bytes() for entry in (tmp_path / "cache" / "kernels").iterdir()}
    assert all(data[-32:] == digest(entry.name.encode() + digest(data[:-32])) for entry, data in originals.items())
    for damage in (lambda data: data[: len(data) // 2], lambda data: data[:-40] + b"\xff" * 8 + data[-32:]):
        for entry, data in originals.items():
            entry.write_bytes(damage(data))
        succeeds(start())
    succeeds(start(CUDAEMU_PYTHON="/nonexistent"))


def test_a_folder_that_others_can_write_is_not_trusted(start, tmp_path):
    open_to_all = tmp_path / "cache" / "kernels"
    open_to_all.mkdir(parents=True)
    open_to_all.chmod(0o777)
    succeeds(start())
    assert not list(open_to_all.iterdir())
    assert list((tmp_path / f"cudaemu-{os.geteuid()}" / "kernels").iterdir())


def test_it_does_without_when_there_is_nowhere_to_write(start, tmp_path):
    (tmp_path / f"cudaemu-{os.geteuid()}").touch()
    succeeds(start(CUDAEMU_CACHE_DIR="/dev/null/cache"))


def test_a_full_disk_is_reported_and_leaves_nothing_behind(start, tmp_path):
    def forbid_writing():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    process = start(before=forbid_writing)
    assert "File too large" in process.communicate(timeout=120)[1]
    assert process.returncode != 0
    assert not list((tmp_path / "cache" / "kernels").iterdir())


def test_a_missing_python_is_explained(start):
    process = start(CUDAEMU_PYTHON="/nonexistent")
    assert "Set CUDAEMU_PYTHON" in process.communicate(timeout=120)[1]
    assert process.returncode != 0
