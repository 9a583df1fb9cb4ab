import platform
from pathlib import Path

import numpy as np
import pytest

import cudaemu
from matrix.cases import CASES
from matrix.kernels import BLOCKS, digest

RECORDED = dict(line.split("\t")[::-1] for line in Path(__file__).with_name("h100.tsv").read_text().splitlines()[1:])
OPTIMISED = [
    ("ldmatrix", "full-w64"),
    ("mma.m16n8k16.f32.bf16.bf16.f32", "full-w32-avx2"),
    ("mma.sp.m16n8k32.f16.f16.f16.f16", "full-w64"),
    ("wmma.m8n32k16.f32.f16.f32", "full-w32"),
    ("wgmma.m64n24k16.f32.f16.f16:registers,transposed", "full-w128"),
    ("wgmma.m64n24k32.satfinite.s32.s8.u8:shared", "full-w64"),
]


@pytest.mark.parametrize(("name", "variant"), [*((name, "quick") for name in CASES), *OPTIMISED])
def test_gives_the_bits_that_an_h100_gave(name, variant, monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", variant if platform.machine() == "x86_64" else variant.removesuffix("-avx2"))
    kernel = CASES[name]()
    results = np.zeros((BLOCKS, kernel.output_size), np.uint8)
    cudaemu.load(kernel.ptx())["run"][BLOCKS, kernel.threads](kernel.input(), results)
    assert digest(kernel, results) == RECORDED[name]
