#!/usr/bin/env python3
"""Load modules and launch kernels from several threads, with faults among them.

It fails on a wrong result, on a fault that is not raised, or if memory, mappings or open files keep growing.
"""

import argparse
import gc
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cudaemu

SOURCE = """
__device__ unsigned launches = 0;

__global__ void advance(unsigned* state, int n) {
    __shared__ unsigned before[64];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    before[threadIdx.x] = state[i];
    __syncthreads();
    if (i < n) state[i] = before[threadIdx.x ^ 1] * 1664525u + INCREMENT;
    if (i == 0) launches++;
}
"""
BLOCK, BLOCKS = 64, 16
FAULT_EVERY = 10
PHASES = 5


class Usage(NamedTuple):
    mebibytes: int
    mappings: int
    files: int


# What allocators and caches may still add after the first phases.
SLACK = Usage(mebibytes=16, mappings=64, files=4)


def usage() -> Usage:
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return Usage(pages * os.sysconf("SC_PAGE_SIZE") >> 20, mappings, len(os.listdir("/proc/self/fd")))


def run_module(index: int, ptx: str, launches: int, distinct: int) -> Counter[str]:
    """Load a module, run it and check its result. Another thread's fault drops the work, which then starts again."""
    increment = 1_000_003 + index % distinct
    start = expected = np.arange(BLOCK * BLOCKS, dtype=np.uint32) + index
    for _ in range(launches):
        expected = expected[np.arange(start.size) ^ 1] * np.uint32(1664525) + np.uint32(increment)

    counts = Counter[str]()
    while not counts["checked"]:
        try:
            module = cudaemu.load(ptx.replace("1000003", str(increment)))
            counts["loads"] += 1
            state, stream = cudaemu.to_device(start), cudaemu.Stream() if index % 2 else None
            for _ in range(launches):
                module["advance"][BLOCKS, BLOCK, 0, stream](state, start.size)
                counts["launches"] += 1
            result, counted = state.copy_to_host(), cudaemu.cudaMemcpyFromSymbol(module.symbol("launches"))
            counts["wrong results"] += not np.array_equal(result, expected) or int(counted) != launches
            counts["checked"] += 1
        except cudaemu.CudaError as error:
            if error.code != cudaemu.cudaError_t.cudaErrorIllegalAddress:
                raise
            counts["restarts"] += 1

    if index % FAULT_EVERY == 0:
        try:
            module["advance"][BLOCKS + 1, BLOCK, 0, stream](state, start.size)
            cudaemu.cudaDeviceSynchronize()
            counts["missed faults"] += 1
        except cudaemu.CudaError:
            counts["faults"] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=1000)
    parser.add_argument("--launches", type=int, default=100, help="for each module")
    parser.add_argument("--distinct", type=int, default=100, help="how many of the modules differ in their code")
    parser.add_argument("--threads", type=int, default=4)
    options = parser.parse_args()

    ptx = cudaemu.compile(SOURCE, options=["-DINCREMENT=1000003"]).ptx
    task = partial(run_module, ptx=ptx, launches=options.launches, distinct=options.distinct)
    counts, usages = Counter[str](), []
    with ThreadPoolExecutor(options.threads) as pool:
        for indices in np.array_split(np.arange(options.modules), PHASES):
            counts = sum(pool.map(task, indices.tolist()), counts)
            usages.append(usage())
            print(dict(counts), usages[-1], flush=True)
    flat = all(end - early <= slack for early, end, slack in zip(usages[1], usages[-1], SLACK, strict=True))
    print("flat" if flat else "still growing")
    return 0 if flat and not counts["wrong results"] and not counts["missed faults"] else 1


if __name__ == "__main__":
    sys.exit(main())
