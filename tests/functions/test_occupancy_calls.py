"""The scenarios of tests/programs/functions that concern occupancy, through the facade."""

import numpy as np
import pytest

import cudaemu
from cudaemu import cudaFuncAttribute as Attribute
from cudaemu import cudaOccupancyAvailableDynamicSMemPerBlock as available_shared
from cudaemu import cudaOccupancyMaxActiveBlocksPerMultiprocessor as active_blocks
from cudaemu import cudaOccupancyMaxPotentialBlockSize as suggest


@pytest.mark.parametrize(
    ("name", "blocks", "limiter"),
    [
        ("light", [32, 21, 12, 2, 2], "warps"),
        ("bounded", [32, 21, 12, 2, 2], "warps"),
        ("many_registers", [28, 9, 5, 1, 0], "registers"),
        ("much_shared", [11, 11, 11, 2, 2], "shared"),
        ("eight_barriers", [8, 8, 8, 2, 2], "barriers"),
    ],
)
def test_active_blocks(program, name, blocks, limiter):
    kernel = program("occupancy_active_blocks")[name]
    assert [active_blocks(kernel, threads) for threads in (1, 65, 129, 896, 897)] == blocks
    assert cudaemu.occupancy_report(kernel, 129).limiters == (limiter,)


@pytest.mark.parametrize(
    ("name", "dynamic", "savings"),
    [
        ("light", 0, {}),
        ("many_registers", 0, {"registers": 8}),  # 64 registers allow 32 warps.
        ("much_shared", 0, {"shared": 20000 + 1024 - 233472 // 12}),
        ("eight_barriers", 0, {"barriers": 1}),
        ("eight_barriers", 27000, {"shared": 27000 + 1024 - 233472 // 9 // 128 * 128, "barriers": 1}),
        ("light", 50000, {"shared": 50000 - 49152}),
    ],
)
def test_what_would_let_another_block_in(program, name, dynamic, savings):
    assert cudaemu.occupancy_report(program("occupancy_active_blocks")[name], 128, dynamic).savings == savings


def test_available_shared(program, status):
    kernel = program("occupancy_available_shared")["with_shared"]
    assert [available_shared(kernel, blocks, 128) for blocks in (1, 5, 16)] == [45152, 42592, 10592]
    assert status(available_shared, kernel, 17, 128) == "cudaErrorInvalidValue"
    cudaemu.cudaFuncSetAttribute(kernel, Attribute.cudaFuncAttributeMaxDynamicSharedMemorySize, 200000)
    assert [available_shared(kernel, blocks, 128) for blocks in (1, 2)] == [200000, 112736]


def test_bad_arguments(program, status):
    kernel = program("occupancy_active_blocks")["light"]
    assert (active_blocks(kernel, 1025), active_blocks(kernel, 32, 1 << 30)) == (0, 0)
    assert (suggest(kernel, 0, 5000), suggest(kernel, 0, -1)) == ((264, 1024), (0, 0))
    assert {
        status(active_blocks, kernel, 0),
        status(active_blocks, kernel, -1),
        status(cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, kernel, 32, 0, 2),
        status(cudaemu.cudaOccupancyMaxPotentialBlockSizeWithFlags, kernel, 0, 0, 2),
        status(available_shared, kernel, 0, 32),
        status(available_shared, kernel, 1, 1025),
    } == {"cudaErrorInvalidValue"}
    assert status(active_blocks, print, 32) == status(suggest, "light") == "cudaErrorInvalidResourceHandle"


@pytest.mark.parametrize(
    ("name", "plain", "with_shared", "by_thread"),
    [
        ("light", (264, 1024), (264, 1024), (1056, 256)),
        ("bounded", (2112, 128), (660, 200), (2112, 128)),
        ("many_registers", (264, 640), (264, 640), (528, 320)),
    ],
)
def test_block_size(program, name, plain, with_shared, by_thread):
    kernel = program("occupancy_block_size")[name]
    assert (suggest(kernel), suggest(kernel, 40000), suggest(kernel, 60000)) == (plain, with_shared, (0, 0))
    assert suggest(kernel, block_size_limit=100).block_size == 64
    assert cudaemu.cudaOccupancyMaxPotentialBlockSizeVariableSMem(kernel, lambda threads: 100 * threads) == by_thread


def test_clusters(program, status):
    module, active = program("occupancy_clusters"), cudaemu.cudaOccupancyMaxActiveClusters
    flexible, paired = module["flexible"], module["paired"]
    assert [active(flexible, 480, 1024, cluster=size) for size in (None, 1, 2)] == [0, 264, 132]
    assert (active(paired, 480, 1024), cudaemu.cudaFuncGetAttributes(paired).requiredClusterWidth) == (132, 2)
    for kernel, size in ((flexible, 7), (flexible, 16), (paired, 4)):
        assert status(active, kernel, 480, 1024, cluster=size) == "cudaErrorInvalidClusterSize"
    assert cudaemu.cudaOccupancyMaxPotentialClusterSize(flexible, 480, 1024) == 8
    cudaemu.cudaFuncSetAttribute(flexible, Attribute.cudaFuncAttributeNonPortableClusterSizeAllowed, 1)
    assert cudaemu.cudaOccupancyMaxPotentialClusterSize(flexible, 480, 1024) == 16


def test_inside_a_kernel_the_carveout_is_ignored(program, capsys):
    module = program("occupancy_in_kernel")
    cudaemu.cudaFuncSetAttribute(module["worker"], Attribute.cudaFuncAttributePreferredSharedMemoryCarveout, 40)
    module["inspect"][1, 1]()
    cudaemu.cudaDeviceSynchronize()
    assert "device: 32 threads, 0 dynamic bytes: status 0, 17 blocks" in capsys.readouterr().out
    assert active_blocks(module["worker"], 32) == 7


def test_a_cooperative_launch_may_fill_the_device(program, status):
    kernel, shared = program("cooperative_launch")["rotate"], 48 * 1024
    blocks = active_blocks(kernel, 32, shared) * cudaemu.cudaGetDeviceProperties().multiProcessorCount
    slots = np.zeros(blocks, np.int32)
    kernel.configure(blocks, 32, shared, cooperative=True)(slots, 3)
    assert (blocks, slots @ np.arange(blocks)) == (528, 485526184)
    too_large = kernel.configure(blocks + 1, 32, shared, cooperative=True)
    assert status(too_large, slots, 3) == "cudaErrorCooperativeLaunchTooLarge"
