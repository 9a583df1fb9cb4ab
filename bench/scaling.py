"""How costs grow: with threads, with the size of the data, and with the size of a kernel."""

import ast
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from .race import Cudaemu, load_cases, measure

CLASSIC = Path(__file__).parent / "workloads" / "classic"
LARGE = 1 << 24


def apart(function, *arguments):
    """In a new process with an empty cache."""
    call = f"from bench import scaling; print(scaling.{function.__name__}{arguments!r})"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"CUDAEMU_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.check_output([sys.executable, "-c", call], cwd=Path(__file__).parents[1], env=environment)
    return ast.literal_eval(printed.decode())


def workload_time(name, threads):
    os.environ["CUDAEMU_THREADS"] = str(threads)
    case = load_cases(CLASSIC)[name]("large")
    return measure(Cudaemu(case, CLASSIC / name), case, seconds=1.5).warm


def saxpy_costs(n):
    import cudaemu

    saxpy = cudaemu.compile(CLASSIC / "saxpy.cu")["saxpy"][n // 256, 256]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    x, y, times = np.ones(n, np.float32), np.ones(n, np.float32), []
    for _ in range(20):
        start = time.perf_counter()
        saxpy(n, 0.5, x, y)
        times.append(time.perf_counter() - start)
    assert (y == 11).all()
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def start_of_a_long_kernel():
    """500 steps of 10 instructions, each with a load, a store and a branch that splits the warp."""
    import cudaemu

    steps = "".join(
        f"""ld.global.u32 %b, [%at]; mad.lo.u32 %a, %a, {2 * step + 3}, %b; shr.u32 %b, %a, 7; xor.b32 %a, %a, %b;
        and.b32 %b, %a, 4; setp.eq.u32 %p, %b, 0; @%p bra skip{step}; add.u32 %a, %a, {step}; or.b32 %b, %a, 1;
        st.global.u32 [%at], %b; skip{step}:\n"""
        for step in range(500)
    )
    data = cudaemu.to_device(np.ones(256, np.uint32))
    start = time.perf_counter()
    module = cudaemu.load(f""".version 8.0\n.target sm_90\n.address_size 64
        .visible .entry long_kernel(.param .u64 data) {{ .reg .b32 %a, %b; .reg .b64 %at; .reg .pred %p;
        ld.param.u64 %at, [data]; mov.u32 %a, %tid.x; mad.wide.u32 %at, %a, 4, %at; {steps} ret; }}""")
    module["long_kernel"][1, 256](data)
    cudaemu.cudaDeviceSynchronize()
    return time.perf_counter() - start


class Threads:
    params = ("nbody", "mandelbrot", "matmul_tiled")
    param_names = ("workload",)
    unit = "times one thread"

    def track_speedup_on_two(self, workload):
        return apart(workload_time, workload, 1) / apart(workload_time, workload, 2)


class TenTimesTheData:
    unit = "times the large size"

    def setup_cache(self):
        return np.divide(apart(saxpy_costs, 10 * LARGE), apart(saxpy_costs, LARGE)).tolist()

    def track_time(self, ratios):
        return ratios[0]

    def track_memory(self, ratios):
        return ratios[1]


class LongKernel:
    unit = "seconds"

    def track_start_of_5000_instructions(self):
        return apart(start_of_a_long_kernel)
