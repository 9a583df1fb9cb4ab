"""Optimised code calls functions for its rare paths, and must find its values unchanged afterwards."""

import numpy as np
import pytest

import cudaemu

SOURCE = """
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void sort_into_buckets(const int* buckets, int* sorted, int* ends, int n, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int bucket = buckets[i];
        if (bucket < count) {
            auto peers = cg::labeled_partition(cg::coalesced_threads(), bucket);
            int base = 0;
            if (peers.thread_rank() == 0) base = atomicAdd(&ends[bucket], peers.size());
            sorted[peers.shfl(base, 0) + peers.thread_rank()] = i;
        }
    }
}
"""


@pytest.mark.parametrize("variant", ["full-64x1x1-w16", "full-64x1x1-w32"])
def test_lanes_that_meet_through_the_engine_keep_their_mask(variant, monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", variant)
    buckets = np.random.default_rng(0).integers(0, 10, 1000, dtype=np.int32)
    result, ends = np.full((5, 1000), -1, np.int32), np.arange(0, 5000, 1000, dtype=np.int32)
    cudaemu.compile(SOURCE)["sort_into_buckets"][3, 64](buckets, result, ends, buckets.size, 5)
    for bucket, row in enumerate(result):
        assert sorted(row[row >= 0]) == np.flatnonzero(buckets == bucket).tolist()
