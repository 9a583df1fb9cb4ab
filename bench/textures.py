"""A million texture fetches, beside the same kernel with a plain load."""

import subprocess
import sys
from pathlib import Path


class Fetch:
    params = ("load", "linear-memory", "point", "filtered")
    param_names = ("kind",)
    unit = "ns"

    def track_nanoseconds_per_fetch(self, kind):
        command = [sys.executable, "-m", "cudaemu", "run", Path(__file__).with_suffix(".cu"), "--", kind]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)
