"""`cudaemu occupancy`, `cudaemu devices`, and what a C++ program is told of the classic mistakes."""

import json
from pathlib import Path

import pytest

from cudaemu.toolchain.device_runtime_use import notices

PROGRAMS = Path(__file__).parent.parent / "programs" / "functions"
KERNELS = PROGRAMS / "attributes_register_limits.cu"


def test_occupancy_side_by_side_with_a_plot(cli, tmp_path):
    picture = tmp_path / "a plot.png"
    done = cli(
        "occupancy", KERNELS, "--kernel", "at_most_72", "--device", "h100,t4", "--block-size", 256, "--plot", picture
    )
    rows = {line[:20].strip(): line[20:].split() for line in done.stdout.splitlines()}
    assert rows[""] == ["h100", "t4"], done.stderr
    assert rows["blocks per SM"] == ["3", "3"]
    assert rows["limited by"] == ["registers", "registers"]
    assert rows["for one more block"][:3] == ["save", "8", "registers"]
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_occupancy_as_json(cli):
    records = json.loads(cli("occupancy", KERNELS, "--json", "--dynamic-shared", 60000).stdout)
    found = {record["kernel"]: (record["registers"], record["local"], record["max_block_size"]) for record in records}
    assert found["bounded_1024(float*)"] == (64, 152, 1024)
    assert len(found) == 5 and all(record["blocks"] > 0 for record in records)
    assert all((record["spill_stores"] > 0) == (record["local"] > 0) for record in records)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([KERNELS, "--kernel", "unbound"], "no kernel 'unbound'; it has unbounded"),
        ([KERNELS, "--device", "v100"], "unknown device 'v100'"),
        (["missing.cu"], "there is no file missing.cu"),
        ([KERNELS, "--block-size", "0"], "0 is not between 1 and 1024"),
    ],
)
def test_occupancy_names_what_is_wrong(cli, arguments, message):
    done = cli("occupancy", *arguments)
    assert done.returncode != 0 and message in done.stderr and "Traceback" not in done.stderr


def test_devices(cli):
    lines = cli("devices", CUDAEMU_DEVICE="mistyped").stdout.splitlines()
    assert [line.split()[0] for line in lines if line.endswith("measured")] == ["h100"]
    assert next(line for line in lines if line.startswith("a100")).split()[3:5] == ["8.0", "108"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("attributes_not_a_kernel", '"_Z7sharpenPf" is a string'),
        ("attributes_not_a_kernel", "without quotes: sharpen\n"),
        ("host_function_address", "cudaMemcpyFromSymbol"),
        ("attributes_in_kernel_without_rdc", "without_rdc.cu:9: in device code, cudaFuncGetAttributes always fails"),
        ("dynamic_shared_opt_in", "cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 49137)"),
    ],
)
def test_a_classic_mistake_is_explained(cli, name, advice):
    assert advice in cli("run", "--device", "h100", PROGRAMS / f"{name}.cu", "-arch=sm_90").stderr


def test_only_calls_on_the_device_are_noticed():
    source = """
    __device__ int table[2] = {1, 2};
    __global__ void declared();
    __host__ __device__ void both() { cudaGetDevice(&d); }
    __global__ void kernel() { /* cudaMalloc( */ puts("} cudaMalloc("); if (x) { y; } cudaGetDevice(&d); }
    int main() { each([] __device__() { work(); }); cudaMalloc(&p, 4); }
    """
    assert [line.split()[2] for line in notices("a.cu", source).splitlines()[::2]] == ["a.cu:5:"]
