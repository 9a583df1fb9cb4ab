"""Comparison and selection, of every type (PTX ISA, "Comparison and Selection Instructions")."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.float_rules import read_float
from cudaemu.compiler.instructions.formats import halves_to_floats
from cudaemu.compiler.instructions.logic import BOOLEAN
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

_ORDERINGS = ("lt", "le", "gt", "ge")
_SIGNED = {"eq": "eq", "ne": "ne", **{name: f"s{name}" for name in _ORDERINGS}}
_UNSIGNED = {**_SIGNED, **{name: f"u{name}" for name in _ORDERINGS}, "lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_FLOAT = {
    **{name: f"o{name}" for name in _SIGNED},
    **{f"{name}u": f"u{name}" for name in _SIGNED},
    "num": "ord",
    "nan": "uno",
}

_COMBINE = "[and|or|xor]"
_ON_FLOATS = f"{'|'.join(_FLOAT)} {_COMBINE}"
_ON_INTEGERS = (
    (f"eq|ne {_COMBINE}", "b16|b32|b64"),
    (f"{'|'.join(_SIGNED)} {_COMBINE}", "s16|s32|s64"),
    (f"{'|'.join(_UNSIGNED)} {_COMBINE}", "u16|u32|u64"),
)
_SELECTABLE = "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64"
_TRUE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}  # In an integer type, it is all ones.


def _compare(op: Operation) -> list[Value]:
    """The outcome for each element of the sources."""
    type = op.type
    if type in ("f32", "f64"):
        return [ops.fcmp(_FLOAT[op.choice(*_FLOAT)], read_float(op, 1), read_float(op, 2))]
    if "f16" in type:
        a, b = (halves_to_floats(source, type, op.has("ftz")) for source in op.sources(2))
        return [ops.fcmp(_FLOAT[op.choice(*_FLOAT)], *pair) for pair in zip(a, b, strict=True)]
    predicates = _SIGNED if op.signed else _UNSIGNED
    return [ops.icmp(predicates[op.choice(*predicates)], op.read(1), op.read(2))]


def _combined(op: Operation, outcomes: list[Value]) -> list[Value]:
    if combine := op.choice(*BOOLEAN):
        return [BOOLEAN[combine](outcome, op.read(3, "pred")) for outcome in outcomes]
    return outcomes


@instruction(
    *(f"setp {test} {types}" for test, types in _ON_INTEGERS),
    f"setp {_ON_FLOATS} [ftz] f32|f16|f16x2",
    f"setp {_ON_FLOATS} f64|bf16|bf16x2",
)
def set_predicate(op: Operation) -> None:
    """A second destination takes the second element's outcome, or else the opposite of the first."""
    outcomes, destinations = _compare(op), op.items(0)
    if len(destinations) > len(outcomes):
        outcomes.append(ops.not_(outcomes[0]))
    for destination, outcome in zip(destinations, _combined(op, outcomes), strict=False):
        op.write(outcome, destination)


@instruction(
    *(f"set {test} u32|s32|f32|f16|bf16 {types}" for test, types in _ON_INTEGERS),
    f"set {_ON_FLOATS} [ftz] u32|s32|f32|f16 f32",
    f"set {_ON_FLOATS} bf16 f16|f32",
    f"set {_ON_FLOATS} u32|s32|f32|f16|bf16 f64",
    f"set {_ON_FLOATS} [ftz] u16|s16|u32|s32|f16 f16",
    f"set {_ON_FLOATS} u16|s16|u32|s32|bf16 bf16",
    f"set {_ON_FLOATS} [ftz] u32|s32|f16x2 f16x2",
    f"set {_ON_FLOATS} u32|s32|bf16x2 bf16x2",
)
def set_value(op: Operation) -> None:
    outcomes, type = _combined(op, _compare(op)), op.types[0]
    element = "i16" if len(outcomes) == 2 or STORAGE[type] == "i16" else "i32"
    true = ops.number(element, _TRUE.get(type.removesuffix("x2"), -1))
    op.write(ops.bitcast(ops.pack([ops.select(outcome, true, 0) for outcome in outcomes]), STORAGE[type]))


@instruction(f"selp {_SELECTABLE}")
def select_by_predicate(op: Operation) -> None:
    op.write(ops.select(op.read(3, "pred"), op.read(1), op.read(2)))


@instruction(f"slct {_SELECTABLE} s32", f"slct [ftz] {_SELECTABLE} f32")
def select_by_sign(op: Operation) -> None:
    first = ops.icmp("sge", op.read(3), 0) if op.signed else ops.fcmp("oge", read_float(op, 3), 0)
    op.write(ops.select(first, *op.sources(2, op.types[0])))
