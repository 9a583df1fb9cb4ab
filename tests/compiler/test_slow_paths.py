"""Optimised code calls functions for its rare paths, and must find its values unchanged afterwards."""

import numpy as np
import pytest

import cudaemu

SOURCE = """
__global__ void rank_in_bucket(const int* buckets, int* ranks, int* counts, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int bucket = buckets[i];
        if (bucket >= 5) continue;
        unsigned peers = __match_any_sync(__activemask(), bucket);
        int before = __popc(peers & ((1u << threadIdx.x % 32) - 1)), base = 0;
        if (before == 0) base = atomicAdd(&counts[bucket], __popc(peers));
        ranks[i] = __shfl_sync(peers, base, __ffs(peers) - 1) + before;
    }
}
"""


@pytest.mark.parametrize("variant", ["full-w16", "full-w32", "full-w64"])
def test_lanes_that_meet_through_the_engine_keep_their_mask(variant, monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", variant)
    buckets = np.random.default_rng(0).integers(0, 10, 1000, dtype=np.int32)
    ranks, counts = np.zeros_like(buckets), np.zeros(5, np.int32)
    cudaemu.compile(SOURCE)["rank_in_bucket"][3, 128](buckets, ranks, counts, buckets.size)
    for bucket in range(5):
        assert sorted(ranks[buckets == bucket]) == list(range(np.count_nonzero(buckets == bucket)))
