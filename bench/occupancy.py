"""What an occupancy query costs, alone and in a sweep of a million, beside a C++ loop over the toolkit's header."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import cudaemu
from cudaemu.toolchain.toolkit import toolkit_root

COLUMNS = ["num_regs", "block_size", "static_shared", "dynamic_shared", "max_dynamic_shared", "carveout", "barriers"]


@functools.cache
def header_library():
    source = Path(__file__).with_name("occupancy_header.cpp")
    with tempfile.TemporaryDirectory() as folder:
        options = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{toolkit_root() / 'include'}"]
        subprocess.run(["g++", *options, source, "-o", f"{folder}/header.so"], check=True)
        return ctypes.CDLL(f"{folder}/header.so")


def header_sweep(device, rows):
    """The blocks and limiting factors for each row of COLUMNS, on a device of (major, minor, threads, shared...)."""
    device, rows = np.array(device, np.int64), np.ascontiguousarray(rows, np.int64)
    blocks, limiters = np.empty(len(rows), np.int32), np.empty(len(rows), np.uint8)
    header_library().sweep(device.ctypes, rows.ctypes, ctypes.c_int64(len(rows)), blocks.ctypes, limiters.ctypes)
    return blocks, limiters


class Query:
    number = 100_000

    def setup(self):
        self.kernel = cudaemu.compile("__global__ void scale(float* x) { x[threadIdx.x] *= 2; }")["scale"]
        cudaemu.cudaFuncGetAttributes(self.kernel)

    def time_active_blocks(self):
        cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessor(self.kernel, 256, 1024)


class Sweep:
    """A grid has every combination of registers, block size and shared memory; random rows vary all seven inputs."""

    params = ("grid", "random")
    param_names = ("configurations",)

    def setup(self, configurations):
        if configurations == "grid":
            registers, sizes, shared = np.ix_(np.arange(6, 256), np.arange(32, 1025, 32), np.arange(125) * 1024)
            self.columns = [registers, sizes, 0, shared, 232448, -1, 1]
        else:
            random = np.random.default_rng(0)
            ranges = [(1, 256), (1, 1025), (0, 16384), (0, 100000), (49152, 200000), (-1, 101), (0, 17)]
            self.columns = [random.integers(low, high, 1_000_000) for low, high in ranges]
        self.rows = np.stack(np.broadcast_arrays(*self.columns), axis=-1).reshape(-1, len(COLUMNS))
        assert np.array_equal(self.time_cudaemu(configurations).ravel(), self.time_header(configurations))

    def time_cudaemu(self, configurations):
        return cudaemu.occupancy("h100", **dict(zip(COLUMNS, self.columns, strict=True))).blocks

    def time_header(self, configurations):
        return header_sweep((9, 0, 2048, 233472, 232448, 1024), self.rows)[0]
