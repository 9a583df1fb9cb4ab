"""Where values are kept between blocks.

Most are in allocas, which LLVM turns back into registers. A value that outlives a stop is stored where it is defined:
a vector in the gang's frame, a scalar in the strand. So stopping saves nothing, and resuming restores nothing.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from cudaemu.compiler.abi import STRUCTS
from cudaemu.compiler.emit.lanes import Lanes
from cudaemu.compiler.layout import align
from cudaemu.compiler.llvm import Builder, Operand, literal
from cudaemu.compiler.plan import Plan
from cudaemu.compiler.shapes import Shape
from cudaemu.compiler.ssa import BITS, Value

SCALAR_SLOT = 8
VECTOR_ALIGNMENT = 64


class Slot(NamedTuple):
    """An alloca, or else an offset in the frame (for a vector) or in the strand."""

    element: str
    lanes: int
    alloca: Operand | None
    offset: int = 0


class Storage:
    def __init__(self, ir: Builder, plan: Plan) -> None:
        self._ir = ir
        self._plan = plan
        self._homes: dict[Hashable, list[Slot]] = {}
        self.frame_size = 0
        self.strand_size = STRUCTS["Strand"].size
        self.frame = ir.alloca("ptr")
        self.strand = ir.alloca("ptr")

    def in_frame(self, value: Value) -> bool:
        return bool(self._plan.in_frame & self._plan.bit[value])

    def _slots(self, value: Value, shape: Shape | None) -> list[Slot]:
        """The two copies share a home if they hold the value in the same form."""
        if shape and shape.is_constant(value.bits):
            return []
        key = (self._plan.sharing.get(value, value), shape and (shape.offsets, shape.strides, shape.known))
        if key not in self._homes:
            sizes = [0] * (1 + len(shape.strides)) if shape else [self._plan.variant.lanes]
            self._homes[key] = [self._new_slot(value, lanes) for lanes in sizes]
        return self._homes[key]

    def _new_slot(self, value: Value, lanes: int) -> Slot:
        if not self.in_frame(value):
            return Slot(value.type, lanes, self._ir.alloca(value.type, lanes))
        if lanes:
            size = -(-lanes * BITS[value.type] // 8)
            offset = align(self.frame_size, min(size, VECTOR_ALIGNMENT))
            self.frame_size = offset + size
        else:
            offset = self.strand_size
            self.strand_size += max(SCALAR_SLOT, value.bits // 8)
        return Slot(value.type, lanes, None, offset)

    def _place(self, slot: Slot) -> tuple[Operand, str]:
        """A slot's address and alias class."""
        if slot.alloca:
            return slot.alloca, ""
        holder = self._ir.load(self.frame if slot.lanes else self.strand, "ptr")
        return self._ir.offset(holder, slot.offset), "frame"

    def _read(self, slot: Slot) -> Operand:
        ir, (pointer, alias) = self._ir, self._place(slot)
        if slot.element == "i1" and not (slot.alloca or slot.lanes):
            return ir.cast("trunc", ir.load(pointer, "i8", 0, alias), "i1")
        return ir.load(pointer, slot.element, slot.lanes, alias)

    def load(self, value: Value, shape: Shape | None) -> Lanes:
        if shape and shape.is_constant(value.bits):
            return Lanes(shape, (literal(value.type, shape.residue),))
        return Lanes(shape, tuple([self._read(slot) for slot in self._slots(value, shape)]))

    def store(self, value: Value, lanes: Lanes, mask: Operand | None, blend: bool = False) -> None:
        """Store the lanes in `mask`. Others keep their values in the frame, and with `blend` anywhere."""
        ir = self._ir
        for slot, part in zip(self._slots(value, lanes.shape), lanes.parts, strict=False):
            pointer, alias = self._place(slot)
            if mask and slot.lanes and not slot.alloca and value.bits >= 32 and not self._plan.variant.optimised:
                ir.store(pointer, part, alias, mask)
                continue
            if mask and slot.lanes and (blend or not slot.alloca):
                part = ir.select(mask, part, self._read(slot))
            elif not (slot.alloca or slot.lanes) and value.bits < 64:  # Strands are compared a slot at a time.
                part = ir.cast("zext", ir.bitcast(part, f"i{value.bits}"), "i64")
            ir.store(pointer, part, alias)

    def forget(self, value: Value, shape: Shape | None) -> None:
        """Say that the value is undefined here, or LLVM would keep an old one alive."""
        if not self.in_frame(value):
            for slot in self._slots(value, shape):
                self._ir.store(self._place(slot)[0], Operand("undef", slot.element, slot.lanes))

    def scalars_of(self, values: int, whole: bool) -> int:
        """The strand's slots that hold these values, a bit for each."""
        shapes, first = self._plan.shapes(whole), STRUCTS["Strand"].size
        slots = (slot for value in self._plan.values_in(values) for slot in self._slots(value, shapes[value]))
        return sum(
            {
                (3 if slot.element == "i128" else 1) << (slot.offset - first) // SCALAR_SLOT
                for slot in slots
                if not slot.lanes
            }
        )
