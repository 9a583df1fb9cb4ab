"""`cudaemu.occupancy`, with the toolkit's cuda_occupancy.h as the oracle for the GPUs that were not measured."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cudaemu

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "occupancy.py"))
COLUMNS, header_sweep = BENCHMARK["COLUMNS"], BENCHMARK["header_sweep"]
HEADER_FACTORS = {"warps": 1, "registers": 2, "shared": 4, "blocks": 8, "barriers": 16}

# From the Programming Guide's technical specifications: compute capability, resident threads, and shared memory for a
# multiprocessor, for a block, and reserved in each block.
DOCUMENTED = {
    "t4": (7, 5, 1024, 65536, 65536, 0),
    "a100": (8, 0, 2048, 167936, 166912, 1024),
    "rtx3090": (8, 6, 1536, 102400, 101376, 1024),
    "l4": (8, 9, 1536, 102400, 101376, 1024),
    "rtx4090": (8, 9, 1536, 102400, 101376, 1024),
    "h100": (9, 0, 2048, 233472, 232448, 1024),
    "h100-pcie": (9, 0, 2048, 233472, 232448, 1024),
    "b200": (10, 0, 2048, 233472, 232448, 1024),
    "rtx5090": (12, 0, 1536, 102400, 101376, 1024),
}


def check_against_header(device, rows):
    """An opt-in is never below the default here: the header then refuses blocks that an H100 counts."""
    rows = np.array(rows)
    rows[:, 4] = np.clip(rows[:, 4], 49152 - rows[:, 2], DOCUMENTED[device][4] - rows[:, 2])
    blocks, factors = header_sweep(DOCUMENTED[device], rows)
    found = cudaemu.occupancy(device, **dict(zip(COLUMNS, rows.T, strict=True)))
    np.testing.assert_array_equal(found.blocks, blocks)
    np.testing.assert_array_equal(found.fraction, blocks * -(-rows[:, 1] // 32) * 32 / DOCUMENTED[device][2])
    assert all(
        HEADER_FACTORS[name] & factor for name, factor in zip(found.limiter.tolist(), factors.tolist(), strict=True)
    )


RANGES = [(0, 255), (1, 1100), (0, 49152), (0, 240000), (0, 240000), (-1, 100), (0, 16)]


@pytest.mark.parametrize("device", cudaemu.device_profiles())
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(rows=st.lists(st.tuples(*(st.integers(*limits) for limits in RANGES)), min_size=1, max_size=10))
def test_agrees_with_the_header(device, rows):
    check_against_header(device, rows)


@pytest.mark.parametrize("device", cudaemu.device_profiles())
def test_agrees_with_the_header_in_bulk(device):
    random, count = np.random.default_rng(0), 50_000
    columns = [random.integers(low, high + 1, count) for low, high in RANGES]
    for skewed in (0, 2, 3, 6):  # So that each resource is often the limit.
        columns[skewed] >>= random.integers(0, 8, count)
    check_against_header(device, np.stack(columns, axis=-1))


@pytest.mark.parametrize("device", cudaemu.device_profiles())
def test_a_real_kernel_agrees_with_the_header(device):
    cudaemu.use_device(device)
    properties = cudaemu.cudaGetDeviceProperties()
    names = "major minor maxThreadsPerMultiProcessor sharedMemPerMultiprocessor sharedMemPerBlockOptin"
    assert (
        tuple(getattr(properties, name) for name in [*names.split(), "reservedSharedMemPerBlock"]) == DOCUMENTED[device]
    )

    source = "__global__ void k(int* x) { __shared__ int s[1000]; s[*x] = 1; __syncthreads(); *x = s[x[1]]; }"
    for options in ([], ["-rdc=true"]):
        kernel = cudaemu.compile(source, options)["k"]
        found = cudaemu.cudaFuncGetAttributes(kernel)
        assert (found.sharedSizeBytes, found.binaryVersion) == (4000, 10 * properties.major + properties.minor)
        assert found.ptxVersion == found.binaryVersion
    rows = [
        (found.numRegs, size, 4000, shared, 45152, -1, 1) for size in (32, 200, 1024) for shared in (0, 9000, 45153)
    ]
    blocks = [cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, row[1], row[3]) for row in rows]
    assert blocks == header_sweep(DOCUMENTED[device], rows)[0].tolist()


def test_scalars_give_python_values():
    found = cudaemu.occupancy("h100", num_regs=72, block_size=256)
    assert (found.blocks, found.warps, found.fraction, found.limiter) == (3, 24, 0.375, "registers")
    assert (type(found.blocks), type(found.fraction), type(found.limiter)) == (int, float, cudaemu.Limiter)


def test_broadcasts_any_integer_arrays():
    registers, sizes = np.array([[8], [72]], np.uint8), np.array([1024, 0, 256, 0, 32], np.int16)[::-2]
    found = cudaemu.occupancy(num_regs=registers, block_size=sizes)
    assert found.blocks.tolist() == [[32, 8, 2], [28, 3, 0]]
    assert found.limiter.tolist() == [["blocks", "warps", "warps"], ["registers"] * 3]
    assert cudaemu.occupancy(num_regs=[], block_size=32).blocks.shape == (0,)


def test_large_shared_memory_needs_the_opt_in():
    large = {"num_regs": 8, "block_size": 32, "dynamic_shared": [49152, 49153, 2**62]}
    assert cudaemu.occupancy(**large).blocks.tolist() == [4, 0, 0]
    assert cudaemu.occupancy(**large, max_dynamic_shared=2**62).blocks.tolist() == [4, 4, 0]


@pytest.mark.parametrize(
    ("argument", "error", "text"),
    [
        ({"num_regs": [8, 256]}, ValueError, "num_regs must be from 0 to 255, not 256"),
        ({"block_size": 0}, ValueError, "block_size must be positive"),
        ({"dynamic_shared": -1}, ValueError, "dynamic_shared must be 0 or more"),
        ({"carveout": 101}, ValueError, "carveout must be a percentage"),
        ({"barriers": 17}, ValueError, "barriers must be from 0 to 16"),
        ({"block_size": 32.5}, TypeError, "block_size must be integers"),
        ({"device": "gtx480"}, ValueError, "unknown device 'gtx480': choose one of t4"),
    ],
)
def test_refuses_what_no_kernel_can_be(argument, error, text):
    with pytest.raises(error, match=text):
        cudaemu.occupancy(**{"num_regs": 8, "block_size": 32, **argument})
