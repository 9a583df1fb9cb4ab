"""The pure operations that instructions are written in. A Python number takes the other operand's type.

They mean what LLVM's mean, so the caller keeps shift counts below the width, divisors away from zero and
overflow, and floats within the range of the integer that they are converted to.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from cudaemu.compiler.folding import constant, make
from cudaemu.compiler.ssa import BITS, FLOATS, Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Operand

Number = Value | int | float
_STRUCT_FORMAT = {"half": "<e", "float": "<f", "double": "<d"}


def number(type: str, value: Number) -> Value:
    if isinstance(value, Value):
        assert value.type == type, f"{value.op} is {value.type}, not {type}"
        return value
    if type in FLOATS:
        return constant(type, int.from_bytes(struct.pack(_STRUCT_FORMAT[type], value), "little"))
    return constant(type, int(value))


def _alike(*operands: Number) -> tuple[Value, ...]:
    type = next(operand.type for operand in operands if isinstance(operand, Value))
    return tuple([number(type, operand) for operand in operands])


def _binary(op: str) -> Callable[[Number, Number], Value]:
    def build(a: Number, b: Number) -> Value:
        args = (a, number(a.type, b)) if isinstance(a, Value) else _alike(a, b)
        return make(op, args[0].type, args)

    return build


add, sub, mul = _binary("add"), _binary("sub"), _binary("mul")
udiv, sdiv, urem, srem = _binary("udiv"), _binary("sdiv"), _binary("urem"), _binary("srem")
and_, or_, xor = _binary("and"), _binary("or"), _binary("xor")
shl, lshr, ashr = _binary("shl"), _binary("lshr"), _binary("ashr")
umin, umax, smin, smax = _binary("umin"), _binary("umax"), _binary("smin"), _binary("smax")
fadd, fsub, fmul, fdiv = _binary("fadd"), _binary("fsub"), _binary("fmul"), _binary("fdiv")


def not_(a: Value) -> Value:
    return xor(a, -1)


def fneg(a: Value) -> Value:
    return make("fneg", a.type, (a,))


def icmp(predicate: str, a: Number, b: Number) -> Value:
    return make(f"icmp {predicate}", "i1", _alike(a, b))


def fcmp(predicate: str, a: Number, b: Number) -> Value:
    return make(f"fcmp {predicate}", "i1", _alike(a, b))


def select(condition: Value, a: Number, b: Number) -> Value:
    choices = _alike(a, b)
    return make("select", choices[0].type, (condition, *choices))


def cast(op: str, a: Value, type: str) -> Value:
    """Any of LLVM's conversions: `zext`, `fptrunc`, `sitofp`..."""
    return a if a.type == type else make(op, type, (a,))


def bitcast(a: Value, type: str) -> Value:
    return cast("bitcast", a, type)


def as_integer(a: Value) -> Value:
    return bitcast(a, f"i{a.bits}")


def resize(a: Value, type: str, signed: bool = False) -> Value:
    """Extend or truncate the bits of `a`, whatever the two types."""
    if a.type == type:
        return a
    op = "trunc" if BITS[type] < a.bits else "sext" if signed else "zext"
    return bitcast(cast(op, as_integer(a), f"i{BITS[type]}"), type)


def pack(parts: list[Value]) -> Value:
    """One integer from parts of equal width, lowest first."""
    if len(parts) == 1:
        return as_integer(parts[0])
    low, high = pack(parts[: len(parts) // 2]), pack(parts[len(parts) // 2 :])
    if low.bits == 32:
        return make("join", "i64", (low, high))
    type = f"i{2 * low.bits}"
    return or_(resize(low, type), shl(resize(high, type), low.bits))


def unpack(a: Value, type: str) -> list[Value]:
    """The parts of `a`, lowest first."""
    return [resize(lshr(as_integer(a), shift), type) for shift in range(0, a.bits, BITS[type])]


def intrinsic(name: str, *operands: Number, flag: bool | None = None) -> Value:
    """`llvm.NAME`, where the result and operands have one type. `flag` is the trailing i1 of `ctlz` and its kin.

    Generated code links to nothing, so the target must have instructions for it.
    """
    args = _alike(*operands)
    return make("intrinsic", args[0].type, args, (name, flag))


def native(emit: Callable[..., Operand], type: str, *args: Value) -> Value:
    """A lane-wise operation that writes its own LLVM: `emit(builder, *operands)`.

    The operands are all scalars, or all vectors of one length. Values with an equal `emit` and operands are merged.
    """
    return make("native", type, args, emit)


class Macro(NamedTuple):
    name: str
    expand: Callable[..., Value]


def macro(name: str, expand: Callable[..., Value], *args: Value) -> Value:
    """`expand(name, *args)`, kept whole until emission so that shape analysis can take it for LLVM's `name`."""
    return make("macro", args[0].type, args, Macro(name, expand))


def special(name: str, type: str = "i32") -> Value:
    """What a thread is given: `tid.x`, `ntid.x`, `ctaid.x`, `thread` (its rank in the block), or a Block field."""
    return Value("special", type, (), name)
