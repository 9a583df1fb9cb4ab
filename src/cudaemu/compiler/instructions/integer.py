"""Integer arithmetic (PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic")."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.folding import make
from cudaemu.compiler.folding import signed as signed_bits
from cudaemu.compiler.instructions.deferred import Deferred
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target

INTEGERS = "s16|u16|s32|u32|s64|u64"
_WORDS = "s32|u32|s64|u64"


def widen(a: Value, signed: bool) -> Value:
    return ops.resize(a, f"i{2 * a.bits}", signed)


def magnitude(a: Value) -> Value:
    return ops.intrinsic("abs", a, flag=False)


def clamp(a: Value, bits: int, signed: bool, from_signed: bool = True) -> Value:
    """Saturate `a` to the range of a `bits`-wide integer. It keeps its type."""
    highest = (1 << (bits - signed)) - 1
    if highest < (1 << (a.bits - from_signed)) - 1:
        a = ops.smin(a, highest) if from_signed else ops.umin(a, highest)
    if from_signed and (bits < a.bits or not signed):
        a = ops.smax(a, -highest - 1 if signed else 0)
    return a


def multiply_high(a: Value, b: Value, signed: bool) -> Value:
    if a.bits < 64:
        return ops.unpack(ops.mul(widen(a, signed), widen(b, signed)), a.type)[1]
    # Vector units multiply 32 bits by 32, and LLVM would take an i128 product lane by lane.
    (a_low, a_high), (b_low, b_high) = ((ops.and_(x, 0xFFFFFFFF), ops.lshr(x, 32)) for x in (a, b))
    middle = ops.add(ops.mul(a_high, b_low), ops.lshr(ops.mul(a_low, b_low), 32))
    other = ops.add(ops.mul(a_low, b_high), ops.and_(middle, 0xFFFFFFFF))
    high = ops.add(ops.add(ops.mul(a_high, b_high), ops.lshr(middle, 32)), ops.lshr(other, 32))
    if signed:
        high = ops.sub(high, ops.add(ops.and_(ops.ashr(a, 63), b), ops.and_(ops.ashr(b, 63), a)))
    return high


def _product(op: Operation) -> Value:
    a, b = op.sources(2)
    if op.opcode.endswith("24"):
        a, b = (ops.ashr(ops.shl(x, 8), 8) if op.signed else ops.and_(x, 0xFFFFFF) for x in (a, b))
        if op.has("hi"):
            return ops.resize(ops.lshr(ops.mul(widen(a, op.signed), widen(b, op.signed)), 16), "i32")
    if op.has("wide"):
        return ops.mul(widen(a, op.signed), widen(b, op.signed))
    return multiply_high(a, b, op.signed) if op.has("hi") else ops.mul(a, b)


@instruction(f"add|sub {INTEGERS}")
def add_or_subtract(op: Operation) -> None:
    op.write((ops.add if op.opcode == "add" else ops.sub)(op.read(1), op.read(2)))


@instruction("add|sub sat s32")
def add_or_subtract_saturating(op: Operation) -> None:
    op.write(ops.intrinsic(f"s{op.opcode}.sat", *op.sources(2)))


@instruction(f"mul lo|hi {INTEGERS}", "mul wide s16|u16|s32|u32", "mul24 lo|hi s32|u32")
def multiply(op: Operation) -> None:
    op.write(_product(op))


@instruction(f"mad lo|hi {INTEGERS}", "mad wide s16|u16|s32|u32", "mad24 lo|hi s32|u32", "mad|mad24 hi sat s32")
def multiply_add(op: Operation) -> None:
    product = _product(op)
    addend = op.read(3, f"b{product.bits}")
    op.write(ops.intrinsic("sadd.sat", product, addend) if op.has("sat") else ops.add(product, addend))


@instruction(f"add|sub cc {_WORDS}", f"addc|subc [cc] {_WORDS}", f"mad lo|hi cc {_WORDS}", f"madc lo|hi [cc] {_WORDS}")
def carry_chain(op: Operation) -> None:
    """The hardware subtracts by adding the complement, so after a subtraction its flag means "no borrow"."""
    a, b = (_product(op), op.read(3)) if op.opcode.startswith("mad") else op.sources(2)
    subtracts = op.opcode.startswith("sub")
    total = ops.sub(a, b) if subtracts else ops.add(a, b)
    wrapped = ops.icmp("ult", a, b) if subtracts else ops.icmp("ult", total, a)
    if op.opcode.endswith("c"):
        flag = op.read_state("carry", "i1")
        pending = ops.not_(flag) if subtracts else flag
        wrapped = ops.or_(wrapped, ops.and_(pending, ops.icmp("eq", total, 0 if subtracts else -1)))
        total = ops.add(total, ops.resize(pending, a.type, signed=subtracts))
    if op.has("cc"):
        op.write_state("carry", ops.not_(wrapped) if subtracts else wrapped)
    op.write(total)


@instruction(f"sad {INTEGERS}")
def add_absolute_difference(op: Operation) -> None:
    a, b, c = op.sources(3)
    larger, smaller = (ops.smax, ops.smin) if op.signed else (ops.umax, ops.umin)
    op.write(ops.add(ops.sub(larger(a, b), smaller(a, b)), c))


def _divide_narrow(a: Value, b: Value, signed: bool) -> Value:
    """The reciprocal errs upwards, by less than can reach the next integer. A uniform divisor's is found once."""
    dividend, divisor = (ops.cast("sitofp" if signed else "uitofp", x, "double") for x in (a, b))
    whole = ops.intrinsic("trunc", ops.fmul(dividend, ops.fdiv(1 + 2.0**-50, divisor)))
    return ops.resize(ops.fadd(whole, 1.5 * 2.0**52), a.type)  # The sum's low bits are the integer.


def _divide_wide(a: Value, b: Value) -> Value:
    """Two estimates of 49 bits each, both from below, leave the quotient short by one at most."""
    reciprocal = ops.fdiv(1 - 2.0**-50, ops.cast("uitofp", ops.umax(b, 1), "double"))
    quotient = ops.number("i64", 0)
    for _ in range(2):
        part = ops.cast("fptoui", ops.fmul(ops.cast("uitofp", a, "double"), reciprocal), "i64")
        quotient, a = ops.add(quotient, part), ops.sub(a, ops.mul(part, b))
    return ops.add(quotient, ops.resize(ops.icmp("uge", a, b), "i64"))


@Deferred
def _divide(_: Target, a: Value, b: Value, signed: bool, remainder: bool) -> Value:
    name = ("s" if signed else "u") + ("rem" if remainder else "div")
    if b.constant is not None and signed_bits(b.constant, b.bits) not in (0, -1):
        return make(name, a.type, (a, b))
    return ops.macro(name, _divide_by_any, a, b)


def _divide_by_any(name: str, a: Value, b: Value) -> Value:
    """No vector unit divides integers, so this goes through doubles. On an H100, dividing by zero gives all ones."""
    signed, remainder = name[0] == "s", name.endswith("rem")
    if a.bits < 64:
        quotient = _divide_narrow(a, b, signed)
    elif signed:
        sign = ops.ashr(ops.xor(a, b), 63)
        quotient = ops.sub(ops.xor(_divide_wide(magnitude(a), magnitude(b)), sign), sign)
    else:
        quotient = _divide_wide(a, b)
    return ops.select(ops.icmp("eq", b, 0), -1, ops.sub(a, ops.mul(quotient, b)) if remainder else quotient)


@instruction(f"div|rem {INTEGERS}")
def divide(op: Operation) -> None:
    op.write(_divide(*op.sources(2), signed=op.signed, remainder=op.opcode == "rem"))


@instruction("abs s16|s32|s64")
def absolute(op: Operation) -> None:
    op.write(magnitude(op.read(1)))


@instruction("neg s16|s32|s64")
def negate(op: Operation) -> None:
    op.write(ops.sub(0, op.read(1)))


def _extreme(op: Operation, a: Value, b: Value) -> Value:
    result = ((ops.umin, ops.umax), (ops.smin, ops.smax))[op.signed][op.opcode == "max"](a, b)
    return ops.smax(result, 0) if op.has("relu") else result


@instruction(f"min|max {INTEGERS}", "min|max relu s32")
def minimum_or_maximum(op: Operation) -> None:
    op.write(_extreme(op, *op.sources(2)))


@instruction("add|min|max s16x2|u16x2", "min|max relu s16x2")
def packed_pair(op: Operation) -> None:
    pairs = zip(*(ops.unpack(source, "i16") for source in op.sources(2)), strict=True)
    op.write(ops.pack([ops.add(a, b) if op.opcode == "add" else _extreme(op, a, b) for a, b in pairs]))


def field(word: Value, index: int, bits: int, signed: bool) -> Value:
    """The `index`th group of `bits` bits in an i32, extended to an i32."""
    if signed:
        return ops.ashr(ops.shl(word, 32 - bits * (index + 1)), 32 - bits)
    return ops.and_(ops.lshr(word, bits * index), (1 << bits) - 1)


@instruction("dp4a s32|u32 s32|u32", "dp2a lo|hi s32|u32 s32|u32")
def dot_product(op: Operation) -> None:
    a, b, total = op.sources(3)
    a_signed, b_signed = (type == "s32" for type in op.types)
    terms = int(op.opcode[2])
    for index in range(terms):
        byte = field(b, index + 2 * op.has("hi"), 8, b_signed)
        total = ops.add(total, ops.mul(field(a, index, 32 // terms, a_signed), byte))
    op.write(total)
