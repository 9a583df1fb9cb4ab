"""What the checker costs on each workload, as multiples of an unchecked run's time and memory.

CUDAEMU_THREADS=1 python -m bench.checker [FOLDER or FOLDER/NAME...] prints them with their geometric means.
"""

import contextlib
import multiprocessing
import re
import statistics
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import cudaemu

from .kernels import WORKLOADS
from .race import Cudaemu

SECONDS = 1.0  # Of processor time, which lets the tuner settle.


class Cost(NamedTuple):
    seconds: float
    memory: int


def resident_bytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def measure(workload, checked):
    """The best run's processor time, and what the process holds at the end beyond NumPy's copy of the inputs."""
    case = WORKLOADS[workload]("large")
    cudaemu.compile("__global__ void load_the_compiler() {}")["load_the_compiler"][1, 1]()
    import_module("cudaemu.compiler.pipeline")  # Its memory would flatter the ratio.
    before, times = resident_bytes(), []
    with cudaemu.check(raises=False) if checked else contextlib.nullcontext([]) as findings:
        engine = Cudaemu(case, Path(__file__).parent / "workloads" / workload)
        engine.compile()
        deadline = time.process_time() + SECONDS
        while len(times) < 3 or time.process_time() < deadline:
            engine.reset()
            start = time.process_time()
            engine.run()
            times.append(time.process_time() - start)
        memory = resident_bytes() - before
        case.check(engine.results())
    for finding in findings:
        print(finding.report, file=sys.stderr)
    return Cost(min(times), memory)


def ratios(workload):
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        plain, checked = (pool.apply(measure, (workload, checked)) for checked in (False, True))
    return checked.seconds / plain.seconds, checked.memory / plain.memory


class Checker:
    params = (list(WORKLOADS),)
    param_names = ("workload",)
    timeout = 1800

    def setup_cache(self):
        return {workload: ratios(workload) for workload in WORKLOADS}

    def track_time_ratio(self, measured, workload):
        return measured[workload][0]

    def track_memory_ratio(self, measured, workload):
        return measured[workload][1]


if __name__ == "__main__":
    rows = {}
    for name in WORKLOADS:
        if name.startswith(tuple(sys.argv[1:] or ["classic"])):
            rows[name] = ratios(name)
            print(f"{name:32} time {rows[name][0]:6.1f}x  memory {rows[name][1]:5.1f}x", flush=True)
    slowdown, growth = map(statistics.geometric_mean, zip(*rows.values(), strict=True))
    print(f"{'geometric mean':32} time {slowdown:6.1f}x  memory {growth:5.1f}x")
