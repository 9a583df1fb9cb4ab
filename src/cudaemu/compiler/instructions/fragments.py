"""Matrices that are spread over the registers of a warp, and moving their parts between lanes.

A warp is eight groups of four lanes. In an operand's register, a group holds one row of A or one column of B, and its
lanes hold four consecutive words along k. In an accumulator a group holds a row, and each lane two of its columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cudaemu.compiler import ops
from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.effects import Collective
from cudaemu.compiler.instructions.formats import FORMATS
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.special import lane
from cudaemu.compiler.llvm import Builder, Operand
from cudaemu.compiler.ssa import BITS, Value

GROUP = 4
ELEMENT_BITS = {
    **dict.fromkeys(("f32", "tf32", "s32"), 32),
    **dict.fromkeys(("f16", "bf16"), 16),
    **dict.fromkeys(("e4m3", "e5m2", "s8", "u8"), 8),
    "f64": 64,
    "s4": 4,
    "u4": 4,
    "b1": 1,
}


def shape_of(op: Operation) -> tuple[int, int, int]:
    shape = next(modifier for modifier in op.modifiers if modifier[0] == "m" and modifier[1].isdigit())
    m, n, k = map(int, shape[1:].replace("k", "n").split("n"))
    return m, n, k


def element_types(op: Operation) -> list[str]:
    return [modifier for modifier in op.modifiers if modifier in ELEMENT_BITS]


def register_type(element: str) -> str:
    return element if element in ("f32", "f64") else "b32"


def register_count(elements: int, element: str) -> int:
    """How many registers each lane needs for its share of a matrix."""
    return elements * min(ELEMENT_BITS[element], 32) // (32 * WARP_SIZE)


def read_fragment(op: Operation, which: int, count: int, element: str) -> list[Value]:
    return [op.read(item, register_type(element)) for item in op.items(which, count)]


def write_fragment(op: Operation, values: list[Value]) -> None:
    for item, value in zip(op.items(0, len(values)), values, strict=True):
        op.write(value, item)


def group() -> Value:
    return ops.udiv(lane(), GROUP)


def place_in_group() -> Value:
    return ops.urem(lane(), GROUP)


@dataclass(frozen=True)
class _Rearrangement:
    """`picks[result][i]` is the part that goes to place i of a result, counting parts through all the operands."""

    parts: int  # In one lane's register.
    picks: tuple[tuple[int, ...], ...]

    def __call__(self, ir: Builder, *registers: Operand) -> list[Operand]:
        element, size = registers[0].element, WARP_SIZE * self.parts
        part = element if self.parts == 1 else f"i{BITS[element] // self.parts}"

        def of_warp(picks: tuple[int, ...], start: int) -> Operand:
            used = sorted({pick // size for pick in picks})
            sources = [ir.bitcast(ir.slice(registers[index], start, WARP_SIZE), part, size) for index in used]
            result = ir.shuffle(ir.concat(sources), [used.index(pick // size) * size + pick % size for pick in picks])
            return ir.bitcast(result, element, WARP_SIZE)

        starts = range(0, registers[0].lanes, WARP_SIZE)
        return [ir.concat([of_warp(picks, start) for start in starts]) for picks in self.picks]


Source = Callable[[int], tuple[int, int]]


def rearrange(op: Operation, registers: list[Value], sources: Iterable[Source], parts: int = 1) -> list[Value]:
    """A value for each source, which maps a lane to the register and lane that it takes.

    With `parts`, each lane counts as that many, which hold the pieces of its register.
    """
    size = WARP_SIZE * parts
    picks = tuple(tuple(index * size + at for index, at in map(source, range(size))) for source in sources)
    return op.collective(Collective(_Rearrangement(parts, picks), (registers[0].type,) * len(picks)), registers)


def expand_sparse(op: Operation, kept: list[Value], element: str, metadata: int) -> list[Value]:
    """The dense A, with 16 rows, that a sparse one stands for. Its selector follows the operand `metadata`.

    Each four bits of metadata give the places of two units among four. A unit is 8 or 16 bits, so a tf32 is two.
    """
    unit = 16 if ELEMENT_BITS[element] >= 16 else 8
    describing = len(kept) * 8 // unit  # How many lanes of a group hold metadata.
    selector = op.read(metadata + 1, "b32").constant
    if selector is None or selector * describing >= GROUP:
        raise op.invalid("the sparsity selector is out of range")

    def mark_zero(part: Value) -> Value:
        """As -0, to tell it from a gap."""
        size = ops.and_(part, -1 << 13) if element == "tf32" else part
        return ops.select(ops.icmp("eq", size, 0), 1 << part.bits - 1, part)

    if element in FORMATS:
        kept = [ops.pack(list(map(mark_zero, ops.unpack(word, f"i{ELEMENT_BITS[element]}")))) for word in kept]

    def kept_word(index: int) -> Source:
        return lambda at: (index // 4 * 2 + index % 2, at - at % GROUP + index // 2 % 2 * 2 + at % GROUP // 2)

    def metadata_word(index: int) -> Source:
        holder = selector * describing + (index // 4 if unit == 16 else index // 4 * 2 + index % 2)
        return lambda at: (len(kept), at - at % GROUP + holder)

    dense = range(2 * len(kept))
    moved = rearrange(op, [*kept, op.read(metadata, "b32")], [*map(kept_word, dense), *map(metadata_word, dense)])
    place, odd = place_in_group(), ops.and_(lane(), 1)
    results = []
    for index, word, fields in zip(dense, moved, moved[len(dense) :], strict=False):
        if unit == 16:
            fields = ops.lshr(fields, ops.add(ops.mul(ops.lshr(place, 1), 4), index % 2 * 16 + index // 2 % 2 * 8))
        else:
            fields = ops.lshr(fields, ops.add(ops.mul(place, 4), index // 2 % 2 * 16))
            word = ops.lshr(word, ops.mul(odd, 16))
        spread = []
        for which in range(2):
            at = ops.and_(ops.lshr(fields, 2 * which), 3)
            value = ops.and_(ops.lshr(word, unit * which), (1 << unit) - 1)
            if unit == 16:
                at, value = ops.and_(at, 1), ops.select(ops.icmp("eq", ops.lshr(at, 1), odd), value, 0)
            spread.append(ops.shl(value, ops.mul(at, unit)))
        results.append(ops.or_(*spread))
    return results
