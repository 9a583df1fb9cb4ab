"""Thrust, CUB, half precision and tensor cores, each beside NumPy on the same job. Run this file for a table."""

import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np

import cudaemu

SOURCES = Path(__file__).with_name("modern")
COUNT, SIDE = 1 << 22, 1024
SECONDS = 2


def best_time(job):
    """Runs for long enough that a kernel is compiled and tuned."""
    times, deadline = [], time.monotonic() + SECONDS
    while len(times) < 5 or time.monotonic() < deadline:
        times.append(timeit.timeit(job, number=1))
    return min(times)


def libraries():
    command = [sys.executable, "-m", "cudaemu", "run", SOURCES / "libraries.cu", "--", str(COUNT), str(SECONDS)]
    ours = dict(map(str.split, subprocess.check_output(command, text=True).splitlines()))
    keys = np.random.default_rng(0).integers(0, 1 << 32, COUNT, np.uint32)
    yield "thrust::sort", float(ours["sort"]), best_time(lambda: np.sort(keys))
    yield "cub::DeviceReduce", float(ours["reduce"]), best_time(lambda: keys.sum(dtype=np.uint32))


def kernels():
    module, rng = cudaemu.compile(SOURCES / "kernels.cu"), np.random.default_rng(0)

    def race(launch, arguments, out, reference):
        ours = best_time(lambda: launch(*arguments))
        np.testing.assert_allclose(out, reference(), rtol=1e-2, atol=1e-2)
        return ours, best_time(reference)

    def rectified():
        total = np.float16(1.5) * x + y
        return np.maximum(total, total * np.float16(0.125))

    x, y, out = rng.standard_normal((3, COUNT)).astype(np.float16)
    yield "half", *race(module["half_axpy"][COUNT // 512, 256], (1.5, x, y, out, COUNT // 2), out, rectified)

    # NumPy's f16 product has no BLAS behind it, so it is given its best way: f32.
    (a, b), c = rng.standard_normal((2, SIDE, SIDE)).astype(np.float16), np.empty((SIDE, SIDE), np.float32)
    launch = module["gemm"][(SIDE // 64, SIDE // 64), 128]
    yield "mma.sync GEMM", *race(launch, (a, b, c, SIDE), c, lambda: a.astype(np.float32) @ b.astype(np.float32).T)


class BesideNumpy:
    params = (("thrust::sort", "cub::DeviceReduce", "half", "mma.sync GEMM"), ("cudaemu", "numpy"))
    param_names = ("job", "runner")
    unit = "seconds"
    timeout = 600

    def setup_cache(self):
        return {job: {"cudaemu": ours, "numpy": theirs} for job, ours, theirs in (*libraries(), *kernels())}

    def track_seconds(self, times, job, runner):
        return times[job][runner]


if __name__ == "__main__":
    for job, times in BesideNumpy().setup_cache().items():
        print(f"{job:20} cudaemu {1e3 * times['cudaemu']:8.2f} ms   NumPy {1e3 * times['numpy']:8.2f} ms")
