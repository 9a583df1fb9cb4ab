"""The same Numba kernels on cudaemu and on Numba's own simulator. It needs the `clients` extra.

Each side runs this file in a process of its own, at a size that it can finish, and reports the time for one thread.
"""

import importlib.util
import os
import subprocess
import sys
import time

THREADS = {"cudaemu": 1 << 22, "simulator": 1 << 11}
BLOCK = 128


def measure(name, threads, repeats):
    global cuda  # The simulator swaps this global for one that knows the thread.
    import numpy as np
    from numba import cuda, float32

    def saxpy(x, y):
        i = cuda.grid(1)
        if i < x.size:
            y[i] += float32(2) * x[i]

    def block_sums(x, y):
        tile = cuda.shared.array(BLOCK, float32)
        lane = cuda.threadIdx.x
        tile[lane] = x[cuda.grid(1)]
        step = BLOCK // 2
        while step:
            cuda.syncthreads()
            if lane < step:
                tile[lane] += tile[lane + step]
            step //= 2
        if lane == 0:
            y[cuda.blockIdx.x] = tile[0]

    kernel = cuda.jit({"saxpy": saxpy, "block_sums": block_sums}[name])[threads // BLOCK, BLOCK]
    x, y = (cuda.to_device(np.ones(threads, np.float32)) for _ in "xy")
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        kernel(x, y)
        cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    assert y.copy_to_host()[0] == (1 + 2 * repeats if name == "saxpy" else BLOCK)
    return min(seconds) / threads


def seconds_per_thread(name, side):
    simulated = side == "simulator"
    launcher = [] if simulated else [sys.executable, "-m", "cudaemu", "exec", "--"]
    command = [*launcher, sys.executable, "-P", __file__, name, str(THREADS[side]), "2" if simulated else "100"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulated))}
    return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


class AgainstNumbasSimulator:
    params = (("saxpy", "block_sums"),)
    param_names = ("kernel",)
    unit = "times faster"
    timeout = 300

    def setup(self, name):
        if not importlib.util.find_spec("numba_cuda"):
            raise NotImplementedError

    def track_speedup(self, name):
        return seconds_per_thread(name, "simulator") / seconds_per_thread(name, "cudaemu")


if __name__ == "__main__":
    print(measure(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
