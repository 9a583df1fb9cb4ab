"""Every gang width, tier and target gives the bits that an independent reference does."""

import platform

import numpy as np
import pytest
from compiler.random_kernels import Kernel

import cudaemu
from cudaemu.compiler import pipeline
from cudaemu.compiler.passes.verify import verify
from cudaemu.compiler.variant import Variant
from cudaemu.ptx.parser import parse

SEEDS = range(16)
VARIANTS = [
    "quick",
    "quick-w1",
    "full-w1",
    "full-w8",
    "full-w32-rows",
    "full-w64-prefetch",
    "full-w64-across",
    "full-first",
    "full-w128",
]
if platform.machine() == "x86_64":
    VARIANTS += ["quick-avx2", "full-w32-avx2"]


def run(kernel):
    output, bins = (np.zeros_like(array) for array in (kernel.output, kernel.bins))
    launch = cudaemu.load(kernel.ptx())["generated"][kernel.grid, kernel.block]
    launch(kernel.input, output, bins, np.uint32(kernel.parameter))
    return output, bins


@pytest.mark.parametrize("seed", SEEDS)
def test_every_variant_matches_the_reference(seed, monkeypatch):
    kernel = Kernel(seed)
    expected = kernel.expected()
    for variant in VARIANTS + ["full-w256"] * (seed % 4 == 0):
        monkeypatch.setenv("CUDAEMU_VARIANT", variant)
        for got, wanted in zip(run(kernel), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, err_msg=variant)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_pass_keeps_the_graph_valid(seed):
    checked = []

    def check(name, graph):
        if name != "lower":  # Its blocks have no order yet.
            verify(graph)
            checked.append(name)

    pipeline.build_graph(parse(Kernel(seed).ptx()), "generated", Variant(), check)
    assert checked[-1] == "close_loops"


@pytest.mark.parametrize("seed", SEEDS[:4])
@pytest.mark.parametrize("tier", ["quick", "full-w16", "full-w32"])
def test_code_for_aarch64_compiles(seed, tier):
    kernel = Kernel(seed)
    code = pipeline.compile_object(parse(kernel.ptx()), "generated", f"{tier}-{'x'.join(map(str, kernel.block))}-arm")
    elf_machine_aarch64 = 183
    assert code[:4] == b"\x7fELF"
    assert int.from_bytes(code[18:20], "little") == elf_machine_aarch64
