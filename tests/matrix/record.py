"""Run every case on a GPU, and write the digests: `PYTHONPATH=tests python -m matrix.record`. Needs CuPy."""

from pathlib import Path

import cupy
import numpy as np

from matrix.cases import CASES
from matrix.kernels import BLOCKS, digest


def run_on_gpu(kernel):
    module = cupy.cuda.function.Module()
    module.load(kernel.ptx().encode())
    results = cupy.zeros((BLOCKS, kernel.output_size), np.uint8)
    module.get_function("run")((BLOCKS,), (kernel.threads,), (cupy.asarray(kernel.input()), results))
    return results.get()


def main():
    device = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    kernels = [make() for make in CASES.values()]
    lines = [f"{digest(kernel, run_on_gpu(kernel))}\t{kernel.name}\n" for kernel in kernels]
    heading = f"# {device}, CUDA driver {cupy.cuda.runtime.driverGetVersion()}\n"
    Path(__file__).with_name("h100.tsv").write_text("".join([heading, *lines]))


if __name__ == "__main__":
    main()
