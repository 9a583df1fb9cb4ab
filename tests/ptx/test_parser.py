import random

import pytest

from cudaemu.binary import elf
from cudaemu.ptx.errors import InvalidPtx, UnsupportedPtx
from cudaemu.ptx.linker import link
from cudaemu.ptx.parser import parse
from cudaemu.ptx.syntax import Address, Float, Group, Integer, Label, Location, Pair, Register, Relocation, Sink, Symbol
from cudaemu.toolchain.resources import assemble

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def body_of(statements, declarations=""):
    return parse(f"{HEADER}{declarations} .entry k() {{\n{statements}\n}}").functions["k"].body


def assembled_by_ptxas(text, folder):
    assemble(text, 90, folder / "data.cubin")
    return bytes(elf.sections(memoryview((folder / "data.cubin").read_bytes()))[".nv.global.init"])


def random_expression(generator, depth):
    if depth == 0:
        return generator.choice(["1", "7", "63", "017", "0b101", "5U", "0x7fffffffffffffff", "0xfedcba9876543210"])
    a, b = (random_expression(generator, generator.randrange(depth)) for _ in "ab")
    binary = generator.choice(["+", "-", "*", "&", "|", "^", "<", ">=", "==", "&&", "||"])
    plain = generator.choice([f"({a} {binary} {b})", f"{a} {binary} {b}"])
    others = [f"({a} / (({b}) | 2))", f"({a} % 11)", f"({a} >> 3)", f"({a} << 5)", f"({a} ? {b} : {a})"]
    unary = generator.choice(["-", "~", "!", "(.s64)", "(.u64)"])
    return generator.choice([plain, plain, f"{unary}({a})", generator.choice(others)])


def test_integer_expressions_have_the_values_that_ptxas_gives_them(tmp_path):
    generator = random.Random(1)
    expressions = [random_expression(generator, 4) for _ in range(2000)]
    text = f"{HEADER}.visible .global .u64 values[] = {{{', '.join(expressions)}}};"
    ours, theirs = parse(text).variables["values"].initial, assembled_by_ptxas(text, tmp_path)
    assert [e for i, e in enumerate(expressions) if ours[8 * i : 8 * i + 8] != theirs[8 * i : 8 * i + 8]] == []


@pytest.mark.parametrize(
    "declaration",
    [
        ".f32 x[] = {1.5, -0.1, 1e-3, 0f3f800001, 0d400921fb54442d18, 1.0 / 3.0, 1e300}",
        ".f64 x[3] = {.5, -0d7ff8000000000001, 2.0 * (1.5 - 4.)}",
        ".s16 x[3][2] = {{1, -2}, {3, 4}, {5, WARP_SZ}}",
        ".u32 x[8] = {1, 010}",
        ".v4 .u8 x = {1, 2, 3, 4}",
        ".u8 x[2] = {0xff(0x1234), 0xff00(0x1234)}",
    ],
)
def test_initialisers_have_the_bytes_that_ptxas_gives_them(declaration, tmp_path):
    text = f"{HEADER}.visible .global {declaration};"
    variable = parse(text).variables["x"]
    assert variable.initial.ljust(variable.size, b"\0") == assembled_by_ptxas(text, tmp_path)


def test_addresses_in_initialisers():
    module = parse(
        f"{HEADER}.func f() {{ ret; }} .func g() {{ ret; }} .const .u32 c[4];"
        ".global .u64 table[] = {f, generic(c) + 8}; .global .u8 bytes[] = {7, 0xFF00(generic(c))};"
    )
    assert module.variables["table"].relocations == (Relocation(0, Symbol("f")), Relocation(8, Symbol("c", 8, True)))
    assert module.variables["bytes"].relocations == (Relocation(1, Symbol("c", 0, True), 1, 1),)
    assert module.address_taken == ("f",)


def test_operands():
    body = body_of(
        """.reg .b32 a, %r<3>; .reg .pred p, q; .reg .v2 .f32 v; .reg .b64 t;
        @!p setp.lt.and.s32 p|q, a, -(1 + 2), !q;
        ld.global.v2.f32 v, [table + -8];
        mov.f32 v.y, 0f3F800000;
        mov.b64 {%r2, _}, t;
        tex.1d.v4.s32.s32 {a, a, a, a}|p, [t, {%r0}];
        vmad.s32.s32.s32 a, -%r1.h1, a.b0, %tid.x;
        mov.u64 t, table[2];""",
        ".global .u32 table[4];",
    )
    a, p, t = Register("a"), Register("p"), Register("t")
    assert [statement.operands for statement in body.statements] == [
        (Pair(p, Register("q")), a, Integer(-3), Register("q", negated=True)),
        (Group((Register("v.0"), Register("v.1"))), Address(Symbol("table"), -8)),
        (Register("v.1"), Float(0x3F800000, 32)),
        (Group((Register("%r2"), Sink())), t),
        (Pair(Group((a, a, a, a)), p), Address(t, 0, (Group((Register("%r0"),)),))),
        (a, Register("%r1", True, "h1"), Register("a", False, "b0"), Register("%tid.x")),
        (t, Symbol("table", 8)),
    ]
    assert body.statements[0].guard == Register("p", negated=True)
    assert (body.registers["v.1"], body.registers["%r2"]) == ("f32", "b32")


def test_scopes_keep_their_names_apart():
    block = "{ .reg .b64 x; bra done; mov.b64 x, 0; done: }"
    body = body_of(f".reg .b32 x; {block} {block} mov.b32 x, 0;")
    branch, first, label, other_branch, second, other_label, outer = body.statements
    assert Label(branch.operands[0].name) == label != other_label == Label(other_branch.operands[0].name)
    assert [body.registers[move.operands[0].name] for move in (first, second, outer)] == ["b64", "b64", "b32"]
    assert len(body.registers) == 3


def test_locations_follow_inlined_calls():
    module = parse(
        HEADER
        + """.entry k() {
            .loc 1 10 2
            .loc 2 20 3, function_name name, inlined_at 1 10 2
            .loc 2 30 4, function_name name+2, inlined_at 2 20 3
            ret;
        }
        .file 1 "caf\\303\\251 {1}.cu"
        .file 2 "//a.h", 1, 2
        .section .debug_str { name: .b8 102,0,103,0 }"""
    )
    caller = Location("//a.h", 20, 3, "f", Location("café {1}.cu", 10, 2))
    assert module.functions["k"].body.statements[0].location == Location("//a.h", 30, 4, "g", caller)


def test_files_as_people_save_them():
    clean = f"{HEADER}.entry k() {{\n.reg .b32 a;\nmov.b32 a, 1;\n}}\n"
    saved = "\ufeff" + clean.replace("{", "{ /* } caf\udce9 */ // ;").replace("\n", "\r\n") + "\0"
    assert parse(saved).functions["k"].body == parse(clean).functions["k"].body


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("frobnicate.u32;", "unknown instruction `frobnicate.u32`"),
        (".reg .b32 %r<2>; mov.u32 %r2, 0;", "`%r2` is not declared in `mov.u32 %r2, 0`"),
        ("bra nowhere;", "`nowhere` is not declared"),
        ("here: here:", "`here` is declared twice"),
        (".reg .b32 a; @a ret;", "not a predicate"),
        ("ret", "cannot read the statement `ret`"),
        (".reg .b32 a; mov.b32 a, 1 / 0;", "divides by zero"),
        (".local .b8 a[1 << 50];", "larger than the limit"),
        ("{" * 100 + "}" * 100, "nested more than 64 deep"),
        (".reg .b32 a; mov.b32 a, " + "(" * 5000 + "1;", "nested more than 64 deep"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_cause_and_the_line(statement, complaint):
    with pytest.raises(InvalidPtx, match=complaint) as caught:
        body_of(f"/* two\nlines */ call\nf;\n{statement}", ".func f();")
    assert caught.value.line == 8


def test_an_unknown_instruction_of_a_newer_version_is_unsupported_rather_than_invalid():
    kernel = parse(HEADER.replace("8.0", "9.5") + ".entry k() { novel.u32; }").functions["k"]
    with pytest.raises(UnsupportedPtx, match="novel"):
        kernel.body  # noqa: B018


def test_linking_resolves_extern_weak_and_file_local_names():
    shared = ".global .u32 own = {0}; .weak .global .u32 weak = {0}; .weak .func inline() {{ ret; }}"
    first = shared.format(1) + ".extern .func f(); .extern .global .u32 g; .global .u64 pointer = own;"
    second = shared.format(2) + ".visible .global .u32 g = 5; .visible .func f() { red.add.u32 [own], 1; }"
    module = link([parse(HEADER + first), parse(HEADER + second)])

    def value(name):
        return module.variables[name].initial[0]

    assert (value("g"), value("weak")) == (5, 1)
    assert value(module.variables["pointer"].relocations[0].symbol.name) == 1
    assert value(module.functions["f"].body.statements[0].operands[0].base.name) == 2


@pytest.mark.parametrize(
    ("second", "complaint"),
    [(".visible .func f() { ret; }", "more than one file"), (".extern .func f(.param .b32 x);", "differently")],
)
def test_linking_refuses_conflicts(second, complaint):
    with pytest.raises(InvalidPtx, match=complaint):
        link([parse(HEADER + ".visible .func f() { ret; }"), parse(HEADER + second)])


@pytest.mark.parametrize(("version", "name"), [("3.1", "mad.rn.ftz.f32"), ("3.2", "mad.ftz.f32")])
def test_old_ptx_may_leave_out_the_rounding_of_mad(version, name):
    text = f".version {version}\n.target sm_20\n.address_size 64\n.entry k() {{ .reg .f32 a; mad.ftz.f32 a, a, a, a; }}"
    assert parse(text).functions["k"].body.statements[0].name == name
