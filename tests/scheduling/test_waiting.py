"""Threads that wait for each other get there, at any gang width; those that never can are told why."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cudaemu

Error = cudaemu.cudaError_t


@pytest.fixture(scope="module", params=["quick", "full-w32", "full-w64"])
def module(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDAEMU_VARIANT", request.param)
        yield cudaemu.compile(Path(__file__).with_name("kernels.cu"))


def run(kernel, grid, block, size, *arguments, **attributes):
    out = np.zeros(size, np.int32)
    kernel.configure(grid, block, **attributes)(out, *arguments)
    return out


def test_lanes_and_warps_take_turns_against_the_order_they_run_in(module):
    assert run(module["relay_down_the_block"], 1, 100, 100).tolist() == list(range(100))[::-1]


def test_a_lock_is_shared_by_lanes_warps_and_blocks(module):
    assert run(module["count_under_a_lock"], 5, 70, 2).tolist() == [350, 0]


def test_blocks_wait_for_later_blocks_with_plain_loads(module):
    out = np.array([0] * 9 + [1], np.int32)
    module["poll_with_plain_loads"][9, 64](out)
    assert out.tolist() == list(range(10, 0, -1))


def test_a_warp_polls_through_its_leader(module):
    assert run(module["poll_through_a_leader"], 1, 64, 33).tolist() == [7] * 33


def test_slow_pollers_do_not_keep_later_blocks_from_starting(module):
    assert run(module["work_between_polls"], 12, 256, 13).tolist() == [1] * 13


def test_shuffles_meet_from_different_callers_and_iterations(module):
    t = np.arange(64)
    source = t // 32 * 32 + (t + 1) % 32
    np.testing.assert_array_equal(run(module["meet_from_afar"], 1, 64, 64), np.where(t % 2, 10 * source, -source))


def test_named_barriers_pair_a_producer_with_its_consumers(module):
    expected = np.outer([sum(range(0, 20, 2)), sum(range(1, 20, 2))], range(32))
    np.testing.assert_array_equal(run(module["named_barriers"], 1, 96, 64), expected.ravel())


def test_a_pipeline_runs_and_its_producer_rejoins_its_warp(module):
    sums = np.arange(96, dtype=np.int32) + np.repeat(np.int32([0, 1, 1]), 32) * sum(range(200))
    transposed = sums.view(np.int16).reshape(3, 8, 8).transpose(0, 2, 1)
    np.testing.assert_array_equal(run(module["pipeline"], 1, 96, 96), transposed.ravel().view(np.int32))


@pytest.mark.parametrize("cluster", [(1, 1), (2, 1), (4, 2)])
def test_values_go_round_a_cluster(module, cluster):
    out = run(module["round_the_cluster"], (8, 2), 64, 16 * 64, cluster=cluster)
    np.testing.assert_array_equal(out, np.tile(np.arange(64) + sum(range(np.prod(cluster))), 16))


@pytest.mark.parametrize("threads", [32, 1024])
def test_a_grid_barrier_at_full_occupancy(module, threads):
    kernel, multiprocessors = module["grid_barrier"], cudaemu.cudaGetDeviceProperties().multiProcessorCount
    blocks = multiprocessors * cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, threads, 0)
    out = run(kernel, blocks, threads, 3 * blocks, np.zeros(1, np.int32), cooperative=True)
    np.testing.assert_array_equal(out[:blocks], np.arange(blocks) + 2)


@pytest.mark.parametrize(
    ("name", "cluster", "places"),
    [
        ("wait_at_different_barriers", None, r"bar.sync.*thread \(0,0,0\).*bar.sync.*thread \(32,0,0\)"),
        ("shuffle_against_a_barrier", None, r"(?=.*shfl.sync)(?=.*bar.sync)"),
        ("expect_too_many_bytes", None, r"mbarrier.try_wait.*kernels.cu:\d+"),
        ("skip_a_cluster_arrival", 2, r"barrier.cluster.wait"),
    ],
)
def test_a_deadlock_is_reported_with_its_places(module, name, cluster, places):
    with pytest.raises(cudaemu.CudaError, match=f"(?s)deadlock.*{places}"):
        run(module[name], 2, 64, 128, cluster=cluster)


@pytest.mark.parametrize(
    ("name", "arguments", "code", "message"),
    [
        ("arrive_too_often", (), Error.cudaErrorLaunchFailure, "more threads arrived at an mbarrier"),
        ("copy_in_bulk", (1, 16), Error.cudaErrorMisalignedAddress, "destination is 4 past a multiple of 16"),
        ("copy_in_bulk", (32, 256), Error.cudaErrorIllegalAddress, "write.*past the end"),
        ("load_matrix_past_the_end", (), Error.cudaErrorIllegalAddress, "112 bytes of shared memory"),
    ],
)
def test_misuse_is_named(module, name, arguments, code, message):
    out = cudaemu.to_device(np.zeros(64, np.int32))
    module[name][1, 32](out, *arguments)
    with pytest.raises(cudaemu.CudaError, match=message) as raised:
        cudaemu.cudaDeviceSynchronize()
    assert raised.value.code == code


def test_all_this_needs_only_one_processor():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "full-w64"]
    done = subprocess.run(
        command, env=os.environ | {"CUDAEMU_THREADS": "1"}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout
