"""A case for each form in the arithmetic tables, and kernels that run many cases at once."""

import re
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cudaemu.compiler.instructions.operation import STORAGE
from cudaemu.compiler.instructions.table import all_rows
from differential.operands import COUNT, KINDS, POSITIONS, kind_of

FAMILIES = ("integer", "logic", "comparison", "floating", "approximate", "half", "conversion", "video")
_UNARY = "abs neg not cnot popc clz brev bfind sqrt rcp rsqrt sin cos lg2 ex2 tanh testp cvt"
_TERNARY = "mad madc mad24 fma sad dp4a dp2a shf prmt fns bfe bfi selp slct lop3 vmad"
_PARTS = ("", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1")


class Case(NamedTuple):
    """`text` computes `d` from `a`, `b`, `c` and `e`, which have the types `sources`."""

    name: str
    text: str
    result: str
    sources: tuple[str, ...]


def _register_type(type):
    kind = kind_of(type)
    return kind if kind in ("pred", "f32", "f64") else "b32" if kind.endswith("x2") else f"b{kind[-2:]}"


def _signature(opcode, modifiers):
    """The types of the destination and the sources."""
    types = [modifier for modifier in modifiers if modifier in STORAGE]
    first, last = types[0], types[-1]
    sources = [last] * (1 if opcode in _UNARY.split() else 3 if opcode in _TERNARY.split() else 2)
    result = "pred" if opcode in ("setp", "testp") else "b32" if opcode in ("popc", "clz", "bfind") else first
    if "wide" in modifiers:
        result = f"b{2 * int(last[1:])}"
        sources[2:] = [result] * len(sources[2:])
    elif "pack" in modifiers:
        result, sources = "b32", ["b32"] * (3 if last == "b32" else 2)
    elif opcode == "cvt" and first.endswith("x2") and last == "f32":
        sources *= 2
    elif opcode in ("shl", "shr", "bfe"):
        sources[1:] = ["b32"] * len(sources[1:])
    elif opcode == "bfi":
        sources[2:] = ["b32", "b32"]
    elif opcode in ("selp", "slct"):
        sources = [first, first, "pred" if opcode == "selp" else last]
    elif opcode in ("set", "setp", "lop3") and {"and", "or", "xor"} & set(modifiers):
        sources.append("pred")
    return result, tuple(sources)


def _video_operands(opcode, modifiers, number):
    """Selectors are part of the operands, so each form takes its own few."""

    def pick(*choices):
        nonlocal number
        number, index = divmod(number, len(choices))
        return choices[index]

    if opcode[-1] in "24":
        count, letter = int(opcode[-1]), ".h" if opcode[-1] == "2" else ".b"
        a, b = (pick("", letter + "".join(str(pick(*range(2 * count))) for _ in range(count))) for _ in "ab")
        mask = pick("", *((".h0", ".h1", ".h10") if count == 2 else (".b0", ".b31", ".b210", ".b32")))
        return f"d{mask}, a{a}, b{b}, c"
    a, b = (pick("", pick(*_PARTS)) for _ in "ab")
    if opcode == "vmad":
        signs = ("",) * 3 if "po" in modifiers else pick(("", "", ""), ("-", "", ""), ("", "", "-"), ("-", "-", "-"))
        return f"d, {signs[0]}a{a}, {signs[1]}b{b}, {signs[2]}c"
    if {"add", "min", "max"} & set(modifiers):
        return f"d, a{a}, b{b}, c"
    merge = pick("", pick(*_PARTS))
    return f"d{merge}, a{a}, b{b}{', c' * bool(merge)}"


def _two_predicates(statement):
    return f".reg .pred p, q; .reg .b32 t; {statement}; selp.b32 d, 1, 0, p; selp.b32 t, 2, 0, q; or.b32 d, d, t;"


def cases_of(form):
    opcode, *modifiers = form.split(".")
    result, sources = _signature(opcode, modifiers)
    names, number = ", ".join("abce"[: len(sources)]), zlib.crc32(form.encode())
    if opcode[0] == "v":
        variants = [_video_operands(opcode, modifiers, zlib.crc32(form.encode(), seed)) for seed in (0, 1)]
        return [Case(f"{form} {each}", f"{form} {each};", "b32", ("b32",) * 3) for each in dict.fromkeys(variants)]
    if opcode == "lop3" and len(sources) == 4:
        text = f".reg .pred p; {form} d|p, a, b, c, {number & 0x81}, e; @p not.b32 d, d;"
        return [Case(form, text, result, sources)]
    if opcode == "lop3":
        return [Case(f"{form} {table}", f"{form} d, a, b, c, {table};", result, sources) for table in range(256)]
    if opcode == "setp" and modifiers[-1] not in ("f16", "bf16"):
        return [Case(form, _two_predicates(f"{form} p|q, {names}"), "b32", sources)]
    if "cc" in modifiers or opcode in ("addc", "subc", "madc"):
        chain = "sub" if opcode.startswith("sub") else "add"
        text = f".reg .b32 t; {chain}.cc.u32 t, e, 0x7fffffff; {form} d, {names};"
        sources = (*sources, *["b32"] * (POSITIONS - len(sources)))
        carry = Case(f"{form} carry", f"{text} {chain}c.{modifiers[-1]} d, 0, 0;", result, sources)
        return [Case(form, text, result, sources), *[carry] * ("cc" in modifiers)]
    if opcode == "cvt" and "bf16" in modifiers and {"u8", "s8"} & set(modifiers):  # These insist on a byte register.
        text = f"{form} t, a; cvt.u16.u8 d, t;" if sources == ("bf16",) else f"cvt.u8.u16 t, a; {form} d, t;"
        return [Case(form, f".reg .b8 t; {text}", result, sources)]
    if opcode == "cvt" and result in ("u8", "s8"):
        result = "b32"  # A wider register shows how it is extended.
    return [Case(form, f"{form} d, {names};", result, sources)]


@cache
def forms_by_row():
    return [(row, list(row.forms())) for row in all_rows() if row.family in FAMILIES]


@cache
def family_cases(family):
    return [case for row, forms in forms_by_row() if row.family == family for form in forms for case in cases_of(form)]


@cache
def sequences():
    """The cases of sequences.txt. ptxas would find what two of them share, so each needs a kernel to itself."""
    text = re.sub(r"(?m)^#.*\n", "", Path(__file__).with_name("sequences.txt").read_text())
    cases = []
    for paragraph in text.strip().split("\n\n"):
        heading, body = paragraph.split("\n", 1)
        name, types = heading.split(": ")
        result, *sources = types.split()
        cases.append(Case(name, body, result, tuple(sources)))
    return cases


def batches(cases, size=100):
    return [cases[start : start + size] for start in range(0, len(cases), size)]


def _load(kind, position):
    name, type = f"{kind}_{position}", _register_type(kind)
    address = f"[source+{(KINDS.index(kind) * POSITIONS + position) * COUNT * 8}]"
    if kind == "pred":
        return f".reg .pred {name}; ld.global.b32 word, {address}; setp.ne.b32 {name}, word, 0;"
    return f".reg .{type} {name}; ld.global.{type} {name}, {address};"


def _run(case, row):
    type, address = _register_type(case.result), f"[result+{row * COUNT * 8}]"
    names = {name: f"{kind_of(source)}_{i}" for i, (name, source) in enumerate(zip("abce", case.sources, strict=False))}
    text = re.sub(r"(?<![\w.])[abce]\b", lambda match: names[match[0]], case.text).replace("[out]", address)
    store = f"st.global.{type} {address}, d;"
    if type == "pred":
        store = f"selp.b32 word, 1, 0, d; st.global.b32 {address}, word;"
    return f"{{ .reg .{type} d; {text} {store} }}"


def ptx(cases):
    """The kernel `run(operands, results)`, which gives each case a row of COUNT 64-bit results. They start as zero."""
    needed = sorted({(kind_of(source), position) for case in cases for position, source in enumerate(case.sources)})
    lines = [
        ".version 9.0\n.target sm_90a\n.address_size 64",
        ".visible .entry run(.param .u64 operands, .param .u64 results) {",
        ".reg .b32 word, block, thread; .reg .b64 source, result;",
        "mov.u32 word, %ntid.x; mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x;",
        "mad.lo.u32 thread, block, word, thread;",
        "ld.param.u64 source, [operands]; cvta.to.global.u64 source, source; mad.wide.u32 source, thread, 8, source;",
        "ld.param.u64 result, [results]; cvta.to.global.u64 result, result; mad.wide.u32 result, thread, 8, result;",
        *(_load(*each) for each in needed),
        *(_run(case, row) for row, case in enumerate(cases)),
        "ret;\n}\n",
    ]
    return "\n".join(lines)
