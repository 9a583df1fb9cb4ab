"""cudaemu alone on every workload, to follow it from commit to commit."""

from pathlib import Path

from .race import Cudaemu, load_cases, measure

WORKLOADS = {
    f"{cases.parent.name}/{name}": build
    for cases in sorted(Path(__file__).parent.glob("workloads/*/cases.py"))
    for name, build in load_cases(cases.parent).items()
}


class Workloads:
    params = (list(WORKLOADS), ["small", "large"])
    param_names = ("workload", "size")
    number = 1  # Some kernels change their inputs, which setup restores.
    repeat = (3, 10, 3.0)
    warmup_time = 0

    def setup(self, workload, size):
        case = WORKLOADS[workload](size)
        self.engine = Cudaemu(case, Path(__file__).parent / "workloads" / workload)
        measure(self.engine, case, seconds=0.3)  # Lets the tuner settle, and checks the result.
        self.engine.reset()

    def time_launches(self, workload, size):
        self.engine.run()
