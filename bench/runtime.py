"""What the runtime adds to kernels and copies."""

import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("runtime_costs.cu")


class RuntimeCosts:
    params = (
        (
            "queued_empty_launch_us",
            "graph_node_us",
            "short_launch_us",
            "short_launch_in_one_grid_us",
            "malloc_and_free_us",
            "copy_time_over_memcpy",
        ),
    )
    param_names = ("cost",)

    def setup_cache(self):
        output = subprocess.check_output([sys.executable, "-m", "cudaemu", "run", PROGRAM], text=True)
        return {name: float(value) for name, value in map(str.split, output.splitlines())}

    def track_cost(self, costs, cost):
        return costs[cost]
