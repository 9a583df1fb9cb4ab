"""What a launch, a compilation and a command cost when the kernel itself costs nothing."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import cudaemu

PROGRAM = Path(__file__).parent / "launch_latency.cu"
EXAMPLE = Path(__file__).parent.parent / "examples" / "saxpy.cu"
SOURCE = """
__global__ void empty() {}
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""


def run(source, **variables):
    command = [sys.executable, "-m", "cudaemu", "run", source]
    return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True).stdout


class LaunchFromPython:
    number = 20_000

    def setup(self):
        module = cudaemu.compile(SOURCE)
        self.empty, self.saxpy = module["empty"], module["saxpy"]
        self.host = np.zeros(32, np.float32)
        self.x, self.y = cudaemu.to_device(self.host), cudaemu.to_device(self.host)
        self.time_empty()  # The first launch of each loads its code.
        self.time_with_device_arrays()

    def time_empty(self):
        self.empty[1, 1]()
        cudaemu.cudaDeviceSynchronize()

    def time_with_device_arrays(self):
        self.saxpy[1, 32](2.0, self.x, self.y, 32)
        cudaemu.cudaDeviceSynchronize()

    def time_with_numpy_arrays(self):
        self.saxpy[1, 32](2.0, self.host, self.host, 32)


class LaunchFromC:
    unit = "microseconds"

    def track_empty(self):
        return float(run(PROGRAM))


class CommandLine:
    number = 1
    repeat = (3, 10, 10.0)

    def setup(self):
        run(EXAMPLE)

    def time_run_with_a_warm_cache(self):
        run(EXAMPLE)

    def time_run_with_an_empty_cache(self):
        with tempfile.TemporaryDirectory() as cache:
            run(EXAMPLE, CUDAEMU_CACHE_DIR=cache)


def timeraw_import():
    return "import cudaemu"


def timeraw_import_to_first_result_with_an_empty_cache():
    setup = """
import os, tempfile, numpy as np
cache = tempfile.TemporaryDirectory()
os.environ["CUDAEMU_CACHE_DIR"] = cache.name
"""
    timed = f"""
import cudaemu
x = np.ones(32, np.float32)
cudaemu.compile({" ".join(SOURCE.split())!r})["saxpy"][1, 32](2.0, x, x, 32)
"""
    return timed, setup
