"""Run every case on a GPU, and write the digests. It needs CuPy and nvcc: `cd tests; python -m differential.record`."""

import subprocess
import tempfile
from pathlib import Path

import cupy
import numpy as np

from differential import bounds, cases, digests, library, operands


def load(ptx):
    module = cupy.cuda.function.Module()
    module.load(ptx.encode())
    return module


def launch(kernel, rows, table):
    results = cupy.zeros((rows, operands.COUNT), np.uint64)
    kernel((operands.COUNT // 256,), (256,), (table, results))
    return results.get()


def all_results():
    table = cupy.asarray(operands.table())
    batches = [batch for family in cases.FAMILIES for batch in cases.batches(cases.family_cases(family))]
    for batch in [*batches, *cases.batches(cases.sequences(), 1)]:
        yield from zip(batch, launch(load(cases.ptx(batch)).get_function("run"), len(batch), table), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "library.cu").write_text(library.SOURCE)
        subprocess.run(["nvcc", "-arch=sm_90", "-ptx", "library.cu"], cwd=folder, check=True)
        module = load(Path(folder, "library.ptx").read_text())
    for case in library.CASES:
        yield case, launch(module.get_function(case.name), 1, table)[0]


def main():
    device = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    lines = [f"# {device}, CUDA driver {cupy.cuda.runtime.driverGetVersion()}"]
    for case, results in all_results():
        lines.append(f"{digests.digest(case, results)}\t{case.name}")
        if bounds.is_approximate(case) and (count := len(bounds.threads_out_of_bounds(case, results))):
            print(f"{case.name}: the GPU itself is out of bounds on {count} operands")
    digests.PATH.write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()
