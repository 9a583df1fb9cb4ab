"""Replays the cases, and compares them with what an H100 gave."""

import platform
import re
import subprocess
from functools import cache

import numpy as np
import pytest

import cudaemu
from cudaemu.compiler.pipeline import compile_object
from cudaemu.ptx.parser import parse
from differential import bounds, cases, digests, library, operands

BLOCK = 128
FULL = f"full-{BLOCK}x1x1"
TABLE = operands.table()


@pytest.fixture
def variant(request, monkeypatch):
    if "avx2" in request.param and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    monkeypatch.setenv("CUDAEMU_VARIANT", request.param)
    return request.param


def launch(kernel, rows, table=TABLE):
    results = np.zeros((rows, operands.COUNT), np.uint64)
    kernel[operands.COUNT // BLOCK, BLOCK](table, results)
    return results


def run(batch):
    return launch(cudaemu.load(cases.ptx(batch))["run"], len(batch))


def differences(batches):
    for batch in batches:
        for case, results in zip(batch, run(batch), strict=True):
            if digests.digest(case, results) != digests.recorded()[case.name]:
                yield case.name
            elif bounds.is_approximate(case) and len(threads := bounds.threads_out_of_bounds(case, results)):
                yield f"{case.name} is out of bounds in thread {threads[0]}"


@cache
def sample():
    """Enough forms that each modifier of each row appears."""
    chosen = []
    for row, forms in cases.forms_by_row():
        unseen = {choice for slot in row.slots for choice in slot.choices}
        chosen.append(forms[0])
        while unseen := unseen - set(chosen[-1].split(".")):
            chosen.append(max(forms, key=lambda form: len(unseen.intersection(form.split(".")))))
    return [cases.cases_of(form)[0] for form in chosen]


def test_the_recording_has_every_case():
    every = [*cases.sequences(), *(case for family in cases.FAMILIES for case in cases.family_cases(family))]
    assert {case.name for case in [*every, *library.CASES]} == set(digests.recorded())


@pytest.mark.parametrize("family", cases.FAMILIES)
@pytest.mark.parametrize("variant", ["quick"], indirect=True)
def test_every_form(variant, family):
    assert list(differences(cases.batches(cases.family_cases(family)))) == []


@pytest.mark.parametrize("family", ["floating", "approximate", "half"])
@pytest.mark.parametrize("variant", [f"{FULL}-w64", f"{FULL}-w16-avx2"], indirect=True)
def test_every_form_whose_code_depends_on_the_target(variant, family):
    assert list(differences(cases.batches(cases.family_cases(family), 25))) == []


@pytest.mark.parametrize("variant", [f"{FULL}-w32", f"{FULL}-w8-avx2", f"{FULL}-w1"], indirect=True)
def test_a_sample_of_forms_optimised(variant):
    assert list(differences(cases.batches(sample(), 25))) == []


@pytest.mark.parametrize("variant", ["quick", f"{FULL}-w32-avx2"], indirect=True)
def test_sequences(variant):
    assert list(differences(cases.batches(cases.sequences(), 1))) == []


@pytest.mark.parametrize("variant", ["quick", f"{FULL}-w32-avx2"], indirect=True)
def test_forms_that_flush_alone(variant):
    """With nothing else in the kernel, it is the processor that flushes."""
    flushing = [case for case in sample() if ".ftz" in case.name and case.name.endswith("f32")]
    flushing += [*(cases.cases_of(f"{form}.ftz.f32")[0] for form in ("mul.rn", "mul.rp", "div.rm", "div.approx"))]
    assert list(differences(cases.batches(flushing, 1))) == []


@pytest.mark.parametrize("variant", ["quick", f"{FULL}-w8-avx2"], indirect=True)
def test_math_functions(variant):
    module = cudaemu.compile(library.SOURCE)
    got = {case.name: digests.digest(case, launch(module[case.name], 1)[0]) for case in library.CASES}
    assert got == {case.name: digests.recorded()[case.name] for case in library.CASES}


def test_a_sample_of_forms_compiles_for_aarch64_and_calls_no_library(tmp_path):
    for batch in cases.batches(sample()):
        (tmp_path / "run.o").write_bytes(compile_object(parse(cases.ptx(batch)), "run", f"{FULL}-w4-arm"))
        symbols = subprocess.check_output(["readelf", "--syms", "--wide", tmp_path / "run.o"], text=True)
        assert "cudaemu_kernel" in symbols
        assert re.findall(r" UND (\w+)", symbols) == []


@pytest.mark.parametrize(("options", "same_as"), [([], "f32 product plus"), (["-G"], "sum rounded")])
def test_a_debug_build_does_not_fuse(options, same_as):
    source = "__global__ void f(float* a, float* b, float* c) { c[2 * blockIdx.x] += a[blockIdx.x] * b[blockIdx.x]; }"
    a, b, c, _ = operands.operands("f32").copy()
    arrays = (a.astype("u4").view("f4"), b.astype("u4").view("f4"), c.view("f4"))
    cudaemu.compile(source, options=options)["f"][operands.COUNT, 1](*arrays)
    (case,) = (case for case in cases.sequences() if case.name == same_as)
    assert digests.digest(case, c) == digests.recorded()[same_as]


def with_constant(case, position, edge):
    """The case, with one source replaced by an edge value."""
    name, kind = "abce"[position], operands.kind_of(case.sources[position])
    bits = int(operands.operands(kind)[0, edge])
    literal = {"f32": f"0f{bits:08x}", "f64": f"0d{bits:016x}"}.get(kind, str(bits))
    return case._replace(text=re.sub(rf"(?<![\w.]){name}\b", literal, case.text))


@pytest.mark.parametrize(
    ("form", "position"),
    [
        *((f"{opcode}.{type}", 1) for opcode in ("div", "rem") for type in ("s16", "u32", "s32", "u64", "s64")),
        *((form, 1) for form in ("shl.b64", "shr.s32", "shr.u16", "min.f32", "max.ftz.f32", "max.f64")),
        *((form, 0) for form in ("max.f32", "min.NaN.f32", "cvt.rzi.s32.f32", "cvt.rn.f16.f32", "sqrt.rn.f32")),
        *((form, 1) for form in ("mul.rn.f32", "add.rn.f32", "div.rn.f32", "mul.ftz.f32", "add.ftz.f32")),
        *(("fma.rn.ftz.f32", position) for position in (1, 2)),
        ("prmt.b32", 2),
    ],
)
@pytest.mark.parametrize("variant", [f"{FULL}-w16"], indirect=True)
def test_a_constant_gives_what_a_register_does(variant, form, position):
    (case,) = cases.cases_of(form)
    from_register = cudaemu.load(cases.ptx([case]))["run"]
    kind = operands.KINDS.index(operands.kind_of(case.sources[position]))
    table = TABLE.copy()
    for edge, results in enumerate(run([with_constant(case, position, edge) for edge in range(operands.EDGES)])):
        table[kind, position] = TABLE[kind, 0, edge]
        (expected,) = launch(from_register, 1, table)
        both_nan = case.result == "f64" and np.isnan(results.view(float)) & np.isnan(expected.view(float))
        assert ((results == expected) | both_nan).all(), f"{TABLE[kind, 0, edge]:#x}"
