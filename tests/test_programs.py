"""Each programs/*/NAME.cu must print NAME.out, which is what it printed on an H100.

A program that needs compiler flags names them on a line of its own: `// nvcc: -rdc=true`.
"""

import re
import shlex
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("source", sorted(PROGRAMS.rglob("*.cu")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_prints_what_an_h100_printed(source, cli):
    flags = re.search(r"^// nvcc:(.*)$", source.read_text(), re.MULTILINE)
    done = cli("run", "--device", "h100", source, "-arch=sm_90", *shlex.split(flags[1] if flags else ""))
    assert done.stdout == source.with_suffix(".out").read_text(), done.stderr
    assert done.returncode == 0, done.stderr
