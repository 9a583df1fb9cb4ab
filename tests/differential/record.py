"""Run every case on a GPU, which needs CuPy, and write the digests: `PYTHONPATH=src:tests python -m differential.record`."""

import cupy
import numpy as np

from differential import cases, operands


def run_on_gpu(batch, table):
    module = cupy.cuda.function.Module()
    module.load(cases.ptx(batch).encode())
    results = cupy.zeros((len(batch), operands.COUNT), np.uint64)
    module.get_function("run")((operands.COUNT // 256,), (256,), (table, results))
    return results.get()


def all_results():
    table = cupy.asarray(operands.table())
    batches = [[case] for case in cases.sequences()]
    batches += [batch for family in cases.FAMILIES for batch in cases.batches(cases.family_cases(family))]
    for batch in batches:
        yield from zip(batch, run_on_gpu(batch, table), strict=True)
