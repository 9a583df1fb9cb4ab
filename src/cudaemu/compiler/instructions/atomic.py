"""Atomics and reductions (PTX ISA 9.7.13.5 and 9.7.13.6)."""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access, Update
from cudaemu.compiler.instructions.float_rules import flush
from cudaemu.compiler.instructions.formats import from_float, to_float
from cudaemu.compiler.instructions.half import add_bf16, add_f16
from cudaemu.compiler.instructions.memory import ORDERS, SCOPES, locate, state_space, vector_length
from cudaemu.compiler.instructions.movement import is_in_space
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import BITS, Value

OPERATIONS = ("add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas")
_QUALIFIERS = (
    f"[relaxed|acquire|release|acq_rel] [{SCOPES}] [global|shared|shared::cta|shared::cluster] [L2::cache_hint]"
)


def _increment(old: Value, limit: Value) -> Value:
    return ops.select(ops.icmp("uge", old, limit), 0, ops.add(old, 1))


def _decrement(old: Value, limit: Value) -> Value:
    return ops.select(ops.or_(ops.icmp("eq", old, 0), ops.icmp("ugt", old, limit)), limit, ops.sub(old, 1))


def _add_f32(old: Value, value: Value) -> Value:
    total = ops.fadd(old, value)
    return ops.select(ops.fcmp("uno", total, total), ops.bitcast(ops.number("i32", 0x7FFFFFFF), "float"), total)


def _add_f32_flushing(old: Value, value: Value) -> Value:
    """Global memory's adder flushes subnormals, and shared memory's does not."""
    return flush(_add_f32(flush(old), flush(value)))


def _add_f32_anywhere(old: Value, value: Value, in_shared: Value) -> Value:
    return ops.select(ops.icmp("ne", in_shared, 0), _add_f32(old, value), _add_f32_flushing(old, value))


def _half_update(name: str, type: str) -> Update:
    format = type.removesuffix("x2")

    def of_one(a: Value, b: Value) -> Value:
        if name == "add":
            return (add_f16 if format == "f16" else add_bf16)(a, b)
        x, y = to_float(a, format), to_float(b, format)
        return from_float(ops.intrinsic("minimumnum" if name == "min" else "maximumnum", x, y), format)

    return Update(lambda a, b: ops.pack(list(map(of_one, ops.unpack(a, "i16"), ops.unpack(b, "i16")))))


_INTEGER: dict[str, Update] = {
    "add": Update(ops.add, "add"),
    "and": Update(ops.and_, "and"),
    "or": Update(ops.or_, "or"),
    "xor": Update(ops.xor, "xor"),
    "smin": Update(ops.smin, "min"),
    "smax": Update(ops.smax, "max"),
    "umin": Update(ops.umin, "umin"),
    "umax": Update(ops.umax, "umax"),
    "inc": Update(_increment),
    "dec": Update(_decrement),
    "exch": Update(lambda _, value: value, "xchg"),
    "cas": Update(lambda old, expected, value: ops.select(ops.icmp("eq", old, expected), value, old), "cmpxchg"),
}
_F32: dict[str, Callable[..., Value]] = {"shared": _add_f32, "global": _add_f32_flushing, "generic": _add_f32_anywhere}


def update(op: Operation, name: str, type: str, place: tuple[str, Value], operands: list[Value]) -> Value:
    """Apply the operation `name` to the value of a PTX type at a place from `locate`. Gives the old value."""
    space, address = place
    if type == "f32":
        change = Update(_F32[space])
        operands = operands + [ops.resize(is_in_space(address, "shared"), "i32")] * (space == "generic")
    elif type == "f64":
        change = Update(ops.fadd)
    elif "f16" in type:
        change = _half_update(name, type)
    else:
        change = _INTEGER[type[0] + name if name in ("min", "max") else name]
    access = Access(space, STORAGE[type], 1, op.choice(*ORDERS) or "relaxed", change)
    return op.effect("atomic", access.type, (address, *operands), access)


@instruction(
    f"atom|red {_QUALIFIERS} add u32|s32|u64|f32|f64",
    f"atom|red {_QUALIFIERS} min|max u32|s32|u64|s64",
    f"atom|red {_QUALIFIERS} inc|dec u32",
    f"atom|red {_QUALIFIERS} and|or|xor b32|b64",
    f"atom {_QUALIFIERS} exch b32|b64|b128",
    f"atom {_QUALIFIERS} cas b16|b32|b64|b128",
    f"atom|red {_QUALIFIERS} add v2|v4 f32",
    f"atom|red {_QUALIFIERS} add|min|max noftz [v2|v4|v8] f16|f16x2|bf16|bf16x2",
)
def atomic(op: Operation) -> None:
    """A vector is atomic only element by element."""
    name, count, first = op.choice(*OPERATIONS), vector_length(op), int(op.opcode == "atom")
    space, address = locate(op, first, state_space(op))
    columns = [[op.read(item) for item in op.items(first + 1 + k, count)] for k in range(1 + (name == "cas"))]
    size = BITS[STORAGE[op.type]] // 8
    olds = [
        update(op, name, op.type, (space, ops.add(address, index * size)), list(operands))
        for index, operands in enumerate(zip(*columns, strict=True))
    ]
    for destination, old in zip(op.items(0, count) if first else (), olds, strict=False):
        op.write(old, destination)
