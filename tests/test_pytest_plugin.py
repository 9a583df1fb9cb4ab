import os
import re
import subprocess
import sys

import pytest


@pytest.fixture
def outcomes(tmp_path):
    """Runs pytest on some tests, with only the plugins under test, and gives each one's outcome."""

    def run(tests, *options):
        (tmp_path / "test_it.py").write_text(f"import sys, pytest, cudaemu\n{tests}")
        command = [sys.executable, "-m", "pytest", "-rA", "-pcudaemu.pytest_plugin", "-pxdist.plugin", *options]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        print(done.stdout, done.stderr)
        return {name: outcome for outcome, name in re.findall(r"^([A-Z]+) test_it.py::test_(\S+)", done.stdout, re.M)}

    return run


def test_it_loads_nothing_for_those_who_do_not_use_it(outcomes):
    tests = "def test_plain(): assert not {'numpy', 'cudaemu._core', 'cudaemu.devices'} & set(sys.modules)"
    assert outcomes(tests) == {"plain": "PASSED"}


def test_a_fault_fails_its_own_test_and_the_next_starts_clean(outcomes):
    tests = """
module = cudaemu.compile("__device__ int count = 5; __global__ void poke(int* p) { count++; *p = 1; }")

@pytest.mark.cudaemu
def test_careless():
    module["poke"][1, 1](None)

def test_next(cuda_device):
    assert cudaemu.cudaMemcpyFromSymbol(module.symbol("count")) == 5
"""
    assert outcomes(tests) == {"careless": "FAILED", "next": "PASSED"}


def test_profiles_under_xdist(outcomes):
    tests = """
def test_ampere(cuda_device):
    assert cudaemu.cudaGetDeviceProperties().major == 8

@pytest.mark.cudaemu(devices=["h100"])
def test_hopper():
    assert ".target sm_90" in cudaemu.compile("").ptx
"""
    expected = {"ampere[t4]": "FAILED", "ampere[a100]": "PASSED", "hopper[h100]": "PASSED"}
    assert outcomes(tests, "--cudaemu-device=t4,a100", "-n2") == expected


def test_the_checker_fails_a_test_with_a_race_only_on_request(outcomes):
    tests = """
race = cudaemu.compile("__global__ void race(int* p) { *p += threadIdx.x; }")["race"]

def test_race():
    import numpy as np
    race[2, 64](np.zeros(1, np.int32))

def test_alone():
    import numpy as np
    race[1, 1](np.zeros(1, np.int32))

@pytest.mark.cudaemu(check=False)
def test_excused():
    test_race()
"""
    assert outcomes(tests) == {"race": "PASSED", "alone": "PASSED", "excused": "PASSED"}
    assert outcomes(tests, "--cudaemu-check") == {"race": "FAILED", "alone": "PASSED", "excused": "PASSED"}
