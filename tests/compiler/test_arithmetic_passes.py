"""That the passes which make arithmetic cheap do take effect. tests/differential shows that they change no result."""

import numpy as np
import pytest

import cudaemu
from cudaemu.compiler.pipeline import build_graph
from cudaemu.compiler.variant import Variant
from cudaemu.ptx.parser import parse

KERNEL = """.version 9.0
.target sm_90
.address_size 64
.global .align 4 .f32 table[2] = {{1.5, 2.5}};
.visible .entry k(.param .u64 data, .param .u32 count) {{
    .reg .f32 x, y; .reg .f64 z; .reg .b32 n, t; .reg .b64 p, q; .reg .pred more;
    ld.param.u64 p, [data]; ld.param.u32 n, [count]; mov.u32 t, %tid.x; mad.wide.u32 p, t, 4, p;
    ld.global.f32 x, [p]; ld.global.f32 y, [p+128];
    {}
    st.global.f32 [p], x;
}}"""


def graph_of(body):
    return build_graph(parse(KERNEL.format(body)), "k", Variant.parse("full-32x1x1-avx2"), lambda *_: None)


def test_an_accumulator_is_not_tested_for_nan_inside_its_loop():
    graph = graph_of(
        "top: setp.ne.s32 more, n, 0; @!more bra end; fma.rn.f32 x, x, y, y; sub.s32 n, n, 1; bra top; end:"
    )
    assert [value.block.loop for value in graph.values() if value.op == "fcmp uno"] == [None]


@pytest.mark.parametrize(
    ("other", "flushes"),
    [
        ("ex2.approx.ftz.f32 x, x; div.approx.ftz.f32 x, x, y; tanh.approx.f32 x, x;", True),
        ("add.f32 x, x, y;", False),
        ("cvt.f64.f32 z, x; sqrt.rn.f64 z, z; cvt.rn.ftz.f32.f64 x, z;", False),
    ],
)
def test_the_processor_flushes_only_if_everything_does(other, flushes):
    assert graph_of(f"fma.rn.ftz.f32 x, x, y, y; {other}").flushes_subnormals == flushes


def test_the_flushing_mode_ends_with_the_kernel():
    data = np.full(64, 1e-40, np.float32)
    cudaemu.load(KERNEL.format("add.ftz.f32 x, x, y;"))["k"][1, 32](data, 0)
    assert not data[:32].any()
    assert (data[32:] + data[32:]).view(np.uint32).all()


@pytest.mark.parametrize(("bit", "loads"), [(1, 4), (2, 3)])
def test_both_entries_of_a_table_are_loaded_only_if_both_exist(bit, loads):
    body = f"and.b32 t, t, {bit}; mov.u64 q, table; mad.wide.u32 q, t, 4, q; ld.global.f32 x, [q];"
    assert sum(value.op == "load" for value in graph_of(body).values()) == loads
