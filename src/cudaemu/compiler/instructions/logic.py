"""Bitwise logic, shifts, bit fields and byte permutes. Counts past the width are defined in PTX, but not in LLVM."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import Deferred
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target

_BITS = "b16|b32|b64"
BOOLEAN = {"and": ops.and_, "or": ops.or_, "xor": ops.xor}

# For each mode of prmt, the plain selector that each value of the low two bits stands for.
_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def shift_left(a: Value, count: Value) -> Value:
    return ops.select(ops.icmp("ult", count, a.bits), ops.shl(a, ops.resize(count, a.type)), 0)


def shift_right(a: Value, count: Value, signed: bool = False) -> Value:
    if signed:
        return ops.ashr(a, ops.resize(ops.umin(count, a.bits - 1), a.type))
    return ops.select(ops.icmp("ult", count, a.bits), ops.lshr(a, ops.resize(count, a.type)), 0)


def _low_ones(type: str, count: Value) -> Value:
    return ops.not_(shift_left(ops.number(type, -1), count))


def _blend(mask: Value, ones: Value, zeros: Value) -> Value:
    return ops.or_(ops.and_(ones, mask), ops.and_(zeros, ops.not_(mask)))


def _count(op: Operation, which: int) -> Value:
    count = op.read(which, "u32")
    return ops.and_(count, 31) if op.has("wrap") else count


@instruction(f"and|or|xor pred|{_BITS}")
def boolean(op: Operation) -> None:
    op.write(BOOLEAN[op.opcode](op.read(1), op.read(2)))


@instruction(f"not pred|{_BITS}")
def complement(op: Operation) -> None:
    op.write(ops.not_(op.read(1)))


@instruction(f"cnot {_BITS}")
def logical_not(op: Operation) -> None:
    a = op.read(1)
    op.write(ops.resize(ops.icmp("eq", a, 0), a.type))


def _truth_table(table: int, inputs: list[Value]) -> Value:
    """Split on the first input, which is the highest bit of the table's index."""
    if not inputs:
        return ops.number("i32", -table)
    half = 1 << (len(inputs) - 1)
    when_set, when_clear = divmod(table, 1 << half)
    clear = _truth_table(when_clear, inputs[1:])
    return ops.xor(clear, ops.and_(inputs[0], _truth_table(when_set ^ when_clear, inputs[1:])))


@instruction("lop3 [and|or] b32")
def three_way_logic(op: Operation) -> None:
    table = op.read(4).constant
    if table is None:
        raise op.invalid("the truth table must be a constant")
    result = _truth_table(table & 0xFF, op.sources(3))
    destination, *predicates = op.items(0)
    if combine := op.choice("and", "or"):
        for predicate in predicates:
            op.write(BOOLEAN[combine](ops.icmp("ne", result, 0), op.read(5, "pred")), predicate)
    op.write(result, destination)


@instruction(f"shl {_BITS}")
def left_shift(op: Operation) -> None:
    op.write(shift_left(op.read(1), op.read(2, "u32")))


@instruction(f"shr {_BITS}|s16|u16|s32|u32|s64|u64")
def right_shift(op: Operation) -> None:
    op.write(shift_right(op.read(1), op.read(2, "u32"), op.signed))


@instruction("shf l|r clamp|wrap b32")
def funnel_shift(op: Operation) -> None:
    low, high, count = op.sources(3)
    result = ops.intrinsic("fshl" if op.has("l") else "fshr", high, low, count)
    if op.has("clamp"):
        result = ops.select(ops.icmp("ult", count, 32), result, low if op.has("l") else high)
    op.write(result)


def _permuted_byte(a: Value, b: Value, selector: Value, index: int) -> Value:
    """Byte `index` of the result, in its place. A nibble's top bit asks for the byte's sign in all eight bits."""
    nibble = ops.lshr(selector, 4 * index)
    word = ops.select(ops.icmp("eq", ops.and_(nibble, 4), 0), a, b)
    on_top = ops.shl(word, ops.shl(ops.and_(ops.not_(nibble), 3), 3))
    byte = ops.select(ops.icmp("eq", ops.and_(nibble, 8), 0), on_top, ops.ashr(on_top, 31))
    return ops.and_(ops.lshr(byte, 24 - 8 * index), 0xFF << 8 * index)


@Deferred
def _permute(_: Target, a: Value, b: Value, selector: Value) -> Value:
    known = selector.constant
    moves: dict[tuple[Value, int], int] = {}  # Bytes that move the same distance from one word move together.
    result = ops.number("i32", 0)
    for index in range(4):
        if known is None or (source := known >> 4 * index & 15) >= 8:
            result = ops.or_(result, _permuted_byte(a, b, selector, index))
        else:
            move = ((a, b)[source // 4], 8 * (index - source % 4))
            moves[move] = moves.get(move, 0) | 0xFF << 8 * index
    for (word, distance), mask in moves.items():
        moved = ops.shl(word, distance) if distance > 0 else ops.lshr(word, -distance)
        result = ops.or_(result, ops.and_(moved, mask))
    return result


@instruction(f"prmt b32 [{'|'.join(_PERMUTE_MODES)}]")
def permute(op: Operation) -> None:
    a, b, selector = op.sources(3)
    if mode := op.choice(*_PERMUTE_MODES):
        selectors = sum(plain << 16 * index for index, plain in enumerate(_PERMUTE_MODES[mode]))
        selector = ops.resize(ops.lshr(selectors, ops.resize(ops.shl(ops.and_(selector, 3), 4), "i64")), "i32")
    op.write(_permute(a, b, selector))


def _leading_zeros(a: Value) -> Value:
    return ops.resize(ops.intrinsic("ctlz", a, flag=False), "i32")


@instruction("popc b32|b64")
def population_count(op: Operation) -> None:
    op.write(ops.resize(ops.intrinsic("ctpop", op.read(1)), "i32"))


@instruction("clz b32|b64")
def count_leading_zeros(op: Operation) -> None:
    op.write(_leading_zeros(op.read(1)))


@instruction("brev b32|b64")
def reverse_bits(op: Operation) -> None:
    op.write(ops.intrinsic("bitreverse", op.read(1)))


@instruction("bfind [shiftamt] s32|u32|s64|u64")
def find_highest_bit(op: Operation) -> None:
    a = op.read(1)
    if op.signed:
        a = ops.xor(a, ops.ashr(a, a.bits - 1))
    zeros = _leading_zeros(a)
    op.write(ops.select(ops.icmp("eq", a, 0), -1, zeros) if op.has("shiftamt") else ops.sub(a.bits - 1, zeros))


@instruction("fns b32")
def find_nth_set_bit(op: Operation) -> None:
    mask, base, offset = op.sources(3)
    downwards = ops.icmp("slt", offset, 0)
    upward_bits = ops.and_(shift_right(mask, base), ops.select(ops.icmp("eq", offset, 0), 1, ops.number("i32", -1)))
    bits = ops.select(downwards, shift_right(ops.intrinsic("bitreverse", mask), ops.sub(31, base)), upward_bits)
    wanted = ops.umax(ops.intrinsic("abs", offset, flag=False), 1)
    distance = ops.number("i32", 0)
    for step in (16, 8, 4, 2, 1):  # The longest run of low bits that holds too few ones.
        longer = ops.add(distance, step)
        ones = ops.intrinsic("ctpop", ops.and_(bits, _low_ones("i32", longer)))
        distance = ops.select(ops.icmp("ult", ones, wanted), longer, distance)
    position = ops.select(downwards, ops.sub(base, distance), ops.add(base, distance))
    position = ops.select(ops.icmp("ult", ops.intrinsic("ctpop", bits), wanted), -1, position)
    op.write(ops.select(ops.icmp("eq", offset, 1 << 31), 0, position))  # As on an H100, which cannot negate it.


def _position_and_length(op: Operation, first: int) -> tuple[Value, Value]:
    """The ISA takes the low byte of each. An H100 does so only in the 32-bit forms."""
    mask = 0xFF if op.type.endswith("32") else -1
    return ops.and_(op.read(first, "u32"), mask), ops.and_(op.read(first + 1, "u32"), mask)


def _extend_from(a: Value, length: Value, signed: bool) -> Value:
    """The low `length` bits of `a`, extended. No bits give zero."""
    if not signed:
        return ops.and_(a, _low_ones(a.type, length))
    excess = ops.sub(a.bits, ops.umin(length, a.bits))
    return shift_right(shift_left(a, excess), excess, signed=True)


@instruction("bfe s32|u32|s64|u64")
def extract_field(op: Operation) -> None:
    position, length = _position_and_length(op, 2)
    op.write(_extend_from(shift_right(op.read(1), position, op.signed), length, op.signed))


@instruction("bfi b32|b64")
def insert_field(op: Operation) -> None:
    a, b = op.sources(2)
    position, length = _position_and_length(op, 3)
    op.write(_blend(shift_left(_low_ones(a.type, length), position), shift_left(a, position), b))


@instruction("szext clamp|wrap s32|u32")
def extend(op: Operation) -> None:
    op.write(_extend_from(op.read(1), _count(op, 2), op.signed))


@instruction("bmsk clamp|wrap b32")
def bit_mask(op: Operation) -> None:
    op.write(shift_left(_low_ones("i32", _count(op, 2)), _count(op, 1)))
