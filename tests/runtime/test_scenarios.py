import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def scenario(cli, tmp_path_factory):
    program = tmp_path_factory.mktemp("scenarios") / "scenarios"
    built = cli("nvcc", Path(__file__).with_name("scenarios.cu"), "-o", program)
    assert built.returncode == 0, built.stderr

    def run(name, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return subprocess.run([program, name], env=environment, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "name", ["kernels_take_turns", "host_takes_turns", "many_streams", "host_threads", "idle", "exit_in_flight"]
)
def test_work_makes_progress_and_then_stops(scenario, name, threads):
    done = scenario(name, CUDAEMU_THREADS=threads)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("fork_in_flight", "was forked"),
        ("reset_after_fault", "null pointer"),
        ("stale_handles", ""),
        ("memory", ""),
        ("two_devices", "on device 0, without cudaDeviceEnablePeerAccess"),
    ],
)
def test_a_mistake_loses_nothing(scenario, name, explanation):
    done = scenario(name, CUDAEMU_DEVICE_COUNT=2)
    assert done.returncode == 0, done.stderr
    assert explanation in done.stderr


@pytest.mark.parametrize(
    ("name", "status", "explanation"),
    [
        ("small_overrun", "cudaErrorIllegalAddress", "just past the end of a 40-byte allocation"),
        ("underrun", "cudaErrorIllegalAddress", "8 bytes before the start of a 40-byte allocation"),
        ("host_memory", "cudaErrorIllegalAddress", "in ordinary host memory"),
        ("use_after_free", "cudaErrorIllegalAddress", "in freed memory, which was a 40-byte allocation"),
        ("stale_graph", "cudaErrorIllegalAddress", "40-byte allocation that had been freed"),
        ("double_free", "cudaErrorInvalidValue", "cudaFree of an address in freed memory"),
        ("swapped_copy", "cudaErrorInvalidValue", "4-byte copy to ordinary host memory"),
        ("long_copy", "cudaErrorInvalidValue", "8-byte copy to an address at byte 0 of a 4-byte allocation"),
    ],
)
def test_a_bad_pointer_is_explained_once(scenario, name, status, explanation):
    done = scenario(name)
    assert (done.returncode, done.stdout.strip()) == (0, status)
    assert done.stderr.count(explanation) == 1, done.stderr


def test_padded_bounds_tolerate_only_the_padding(scenario):
    assert scenario("small_overrun", CUDAEMU_BOUNDS="padded").stdout == "cudaSuccess\n"
    assert scenario("large_overrun", CUDAEMU_BOUNDS="padded").stdout == "cudaErrorIllegalAddress\n"


@pytest.mark.parametrize(("name", "explained"), [("host_dereference", True), ("host_null_dereference", False)])
def test_the_host_cannot_dereference_a_device_pointer(scenario, name, explained):
    done = scenario(name)
    assert done.returncode == -signal.SIGSEGV
    assert ("dereferenced a device pointer" in done.stderr) == explained


def test_an_unimplemented_call_says_its_name_and_fails_the_program(scenario):
    done = scenario("unimplemented")
    assert (done.returncode, done.stdout) == (1, "cudaErrorNotSupported\n")
    assert "cudaIpcCloseMemHandle" in done.stderr


@pytest.mark.parametrize("variable", ["CUDAEMU_THREADS", "CUDAEMU_DEVICE_COUNT", "CUDAEMU_BOUNDS"])
def test_a_bad_setting_is_named(scenario, variable):
    done = scenario("memory", **{variable: "0"})
    assert done.returncode != 0
    assert f"{variable} must be" in done.stderr


def test_a_library_constructor_can_wait_for_a_kernel(cli, tmp_path):
    library = tmp_path / "constructor.so"
    built = cli("nvcc", "-shared", "-Xcompiler=-fPIC", Path(__file__).with_name("constructor.cu"), "-o", library)
    assert built.returncode == 0, built.stderr
    command = [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", library]
    assert subprocess.check_output(command, text=True, timeout=120) == "16384\n"
