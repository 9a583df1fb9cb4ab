"""Run every case on a GPU, and write the digests: `PYTHONPATH=src:tests python -m differential.record`. Needs CuPy."""

import cupy
import numpy as np

from differential import bounds, cases, digests, operands


def run_on_gpu(batch, table):
    module = cupy.cuda.function.Module()
    module.load(cases.ptx(batch).encode())
    results = cupy.zeros((len(batch), operands.COUNT), np.uint64)
    module.get_function("run")((operands.COUNT // 256,), (256,), (table, results))
    return results.get()


def all_results():
    table = cupy.asarray(operands.table())
    batches = [batch for family in cases.FAMILIES for batch in cases.batches(cases.family_cases(family))]
    for batch in [*batches, *cases.batches(cases.sequences(), 1)]:
        yield from zip(batch, run_on_gpu(batch, table), strict=True)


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
