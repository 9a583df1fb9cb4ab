"""The addresses of one access across a gang, and the checks that they are good."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from cudaemu.compiler import shapes
from cudaemu.compiler.abi import STRUCTS
from cudaemu.compiler.effects import Access, Index, address_args
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, to_vector
from cudaemu.compiler.emit.patterns import Place, Row
from cudaemu.compiler.emit.services import field, field_at, setting
from cudaemu.compiler.llvm import Builder, Operand, literal
from cudaemu.compiler.shapes import Pattern
from cudaemu.compiler.ssa import BITS, Value

FAR = 1 << 40  # Offsets and coefficients stay below this, so that sums of them cannot overflow.
SHORTEST_RUN = 8
MAX_STRIDE_STEPS = 1 << 16


class Window(NamedTuple):
    """The addresses from `low`, for `size` bytes, are good. Add `to_host` to reach them."""

    low: Operand
    size: Operand
    to_host: Operand

    def holds(self, ir: Builder, address: Operand, start: Operand, length: Operand) -> Operand:
        """Whether `length` bytes from `address + start` are inside."""
        room = ir.intrinsic("usub.sat", ir.binary("add", self.size, 1), length)
        return ir.binary("icmp ult", ir.binary("add", address, ir.binary("sub", start, self.low)), room)

    def pointer(self, ir: Builder, address: Operand) -> Operand:
        return ir.cast("inttoptr", ir.binary("add", address, self.to_host), "ptr")

    def clipped(self, ir: Builder, address: Operand, start: int, end: int) -> Window:
        """The part from `address + start` up to `address + end`."""
        before = ir.binary("sub", address, self.low)
        skipped = ir.binary("smax", ir.binary("add", before, start), 0)
        kept = ir.binary("smin", ir.binary("smax", ir.binary("add", before, end), 0), self.size)
        return Window(ir.binary("add", self.low, skipped), ir.intrinsic("usub.sat", kept, skipped), self.to_host)


def window_of(gang: Gang, access: Value) -> Window:
    ir, graph = gang.ir, gang.plan.graph
    if access.detail.space == "shared":
        size = literal("i64", graph.shared_end - graph.shared_begin)
        size = ir.binary("add", ir.resize(setting(ir, "dynamic_shared"), "i64"), size) if graph.dynamic_shared else size
        return Window(literal("i64", graph.shared_begin), size, ir.cast("ptrtoint", setting(ir, "shared"), "i64"))
    window = ir.offset(setting(ir, "windows"), gang.tables.window(access) * STRUCTS["Window"].size)
    pointers = [field_at(ir, window, "Window", name) for name in Window._fields]
    if access.detail.origin:
        return Window(*(ir.load_invariant(pointer, "i64") for pointer in pointers))
    return Window(*(ir.load(pointer, "i64", 0, "engine") for pointer in pointers))


def _sum_vector(ir: Builder, terms: Sequence[Lanes], indices: Sequence[Index], offset: Operand) -> Operand:
    total = to_vector(ir, terms[0])
    total = ir.binary("add", total, ir.splat(offset, total.lanes))
    for term, index in zip(terms[1:], indices, strict=True):
        total = ir.binary(
            "add", total, ir.binary("mul", ir.resize(to_vector(ir, term), "i64", index.signed), index.scale)
        )
    return total


class Address:
    def __init__(self, gang: Gang, access: Value) -> None:
        self.gang = gang
        self.value = access
        self.access: Access = access.detail
        self.terms = [gang.get(arg) for arg in address_args(access)]
        self.offset = literal(self.terms[0].base.element, self.access.offset)

    def like(self, member: Value) -> Address:
        """The address of another access of the same group."""
        other = copy(self)
        other.value, other.access = member, member.detail
        other.offset = literal(self.offset.element, member.detail.offset)
        return other

    @property
    def is_uniform(self) -> bool:
        return all(term.is_uniform for term in self.terms)

    def vector(self) -> Operand:
        """Each lane's address: i32 in shared and local memory, else i64."""
        return _sum_vector(self.gang.ir, self.terms, self.access.indices, self.offset)

    def ask(self, service: str, data: Sequence[Operand] = ()) -> None:
        """Hand the exact addresses of the active lanes to the engine, with any data to store."""
        indices, count = self.access.indices, len(self.terms)

        def emit(gang: Gang, site: Operand, offset: Operand, *rest: Any) -> None:
            ir = gang.ir
            gang.store_mask(field(ir, "mask"))
            ir.store(field(ir, "addresses"), ir.resize(_sum_vector(ir, rest[:count], indices, offset), "i64"))
            for k, part in enumerate(rest[count:]):
                ir.store(ir.offset(field(ir, "data"), k * gang.lanes, part.element), part)
            gang.outlines.service(ir, service, site)

        site = literal("i32", self.gang.tables.site(self.value))
        self.gang.outline((service, indices), [site, self.offset, *self.terms, *data], emit)

    def usual_run(self) -> int:
        """How many neighbouring lanes are contiguous when the whole copy's bets hold; 0 if too few to matter."""
        usual = [shape for arg in address_args(self.value) if (shape := self.gang.plan.whole[arg])]
        if len(usual) < len(self.terms):
            return 0
        offsets = _scaled_sum(tuple(s.offsets for s in usual), (1, *(index.scale for index in self.access.indices)))
        places = _places(offsets, tuple(stride for shape in usual for stride in shape.strides), 1, self.gang.lanes)
        breaks = [n for n, (a, b) in enumerate(pairwise(places), 1) if not a or b != (a[0], a[1] + self.access.size)]
        run = math.gcd(self.gang.lanes, *breaks)
        return run if run >= SHORTEST_RUN else 0

    def affine(self) -> Affine | None:
        """The addresses as a pattern, leaving out the access's offset; None if they follow none."""
        ir, size = self.gang.ir, self.access.size
        indices = (Index(signed=True, scale=1), *self.access.indices)
        known = [term.shape for term in self.terms if term.shape]
        if len(known) < len(self.terms):
            return None
        offsets = _scaled_sum(tuple(shape.offsets for shape in known), tuple(index.scale for index in indices))
        strides = [stride for shape in known for stride in shape.strides]
        reach = [offsets.high - offsets.low, *((s.high - s.low) * (FAR // MAX_STRIDE_STEPS) for s in strides)]
        if offsets.divisor % size or max(reach) >= FAR or any(abs(index.scale) >= 1 << 30 for index in indices):
            return None

        zero = literal("i64", 0)
        affine = Affine(zero, zero, offsets, {})
        for position, (term, index) in enumerate(zip(self.terms, indices, strict=True)):
            assert term.shape
            bits, base = BITS[term.base.element], ir.resize(term.base, "i64", index.signed)
            coefficients = {s: ir.resize(c, "i64", signed=True) for s, c in term.coefficients().items()}
            if bits == 64:
                affine.guards += [within(ir, coefficient, -FAR, 2 * FAR) for coefficient in coefficients.values()]
            # Shared and local addresses wrap harmlessly: what passes the bounds check did not.
            elif position and not (term.is_uniform or term.shape.fits_below(min(term.shape.known, bits - 1))):
                if len(indices) == 2 and index.scale > 0 and self.terms[0].is_uniform and affine.moving.name == "0":
                    least = -(1 << bits - 1) if index.signed else 0
                    affine.reach = (least * index.scale, (least + (1 << bits) - 1) * index.scale)
                else:
                    own = Affine(zero, base, term.shape.offsets, coefficients)
                    affine.guards.append(own.fits(self.gang, bits, index.signed))
            base = ir.binary("mul", base, index.scale)
            if base.is_invariant:
                affine.fixed = ir.binary("add", affine.fixed, base)
            else:
                affine.moving = ir.binary("add", affine.moving, base)
            if index.scale % size and (1 << term.shape.known < size or term.shape.residue % size):
                affine.may_misalign.append(base)
            for stride, coefficient in coefficients.items():
                coefficient = ir.binary("mul", coefficient, index.scale)
                affine.strides[stride] = ir.binary("add", affine.strides.get(stride, zero), coefficient)
                affine.may_misalign += [coefficient] * bool(index.scale % size)
                if abs(index.scale) > FAR >> 32:
                    affine.guards.append(within(ir, coefficient, -FAR, 2 * FAR))
        if self.access.aligned:
            affine.may_misalign.clear()
        affine.anchor = self.terms[0].base
        return affine


def within(ir: Builder, value: Operand, low: int, count: int) -> Operand:
    return ir.binary("icmp ult", ir.binary("sub", value, low), count)


@cache
def _scaled_sum(patterns: tuple[Pattern, ...], scales: tuple[int, ...]) -> Pattern:
    lanes = zip(*(pattern.values for pattern in patterns), strict=True)
    return shapes.pattern(sum(value * scale for value, scale in zip(values, scales, strict=True)) for values in lanes)


@cache
def _places(offsets: Pattern, strides: tuple[Pattern, ...], element_size: int, used: int) -> tuple[Place, ...]:
    return tuple(
        (tuple(stride.values[lane] for stride in strides), offset // element_size) if lane < used else None
        for lane, offset in enumerate(offsets.values)
    )


@cache
def lane_range(pattern: Pattern, used: int) -> tuple[int, int]:
    return min(pattern.values[:used]), max(pattern.values[:used])


@dataclass
class Affine:
    """`fixed + moving + offsets[lane] + sum(coefficient * stride[lane])`, in i64, provided that the guards hold."""

    fixed: Operand  # The part that is the same for the whole launch.
    moving: Operand
    offsets: Pattern
    strides: dict[Pattern, Operand]
    guards: list[Operand] = dataclass_field(default_factory=list)
    may_misalign: list[Operand] = dataclass_field(default_factory=list)
    # How far from `anchor` the one index can reach. Within that it has not wrapped, so that needs no test of its own.
    reach: tuple[int, int] | None = None
    anchor: Operand | None = None

    def places(self, gang: Gang, element_size: int) -> tuple[Place, ...]:
        return _places(self.offsets, tuple(self.strides), element_size, gang.variant.used_lanes)

    def extent(self, gang: Gang, first: int, end: int) -> tuple[Operand, Operand]:
        """Where the bytes start, from the base, and how many there are, if each lane takes `first` up to `end`."""
        ir, used = gang.ir, gang.variant.used_lanes
        low, high = lane_range(self.offsets, used)
        start, length = literal("i64", low + first), literal("i64", high - low + end - first)
        for stride, coefficient in self.strides.items():
            ends = [ir.binary("mul", coefficient, step) for step in lane_range(stride, used)]
            least = ir.binary("smin", *ends)
            start = ir.binary("add", start, least)
            length = ir.binary("add", length, ir.binary("sub", ir.binary("smax", *ends), least))
        return start, length

    def fits(self, gang: Gang, bits: int, signed: bool) -> Operand:
        """Whether every lane is within the range of an integer type."""
        lowest = literal("i64", -(1 << bits - 1) if signed else 0)
        return Window(lowest, literal("i64", 1 << bits), lowest).holds(gang.ir, self.moving, *self.extent(gang, 0, 1))

    def conditions(self, gang: Gang, window: Window, offsets: tuple[int, int], size: int) -> list[Operand]:
        """For every lane, active or not, to access `size` bytes at each offset from the first to the last."""
        ir, (first, end) = gang.ir, (offsets[0], offsets[1] + size)
        if self.reach and self.anchor:
            window = window.clipped(ir, self.anchor, self.reach[0] + first, self.reach[1] + end)
        start, length = self.extent(gang, first, end)
        aligned = [ir.binary("icmp eq", ir.binary("and", part, size - 1), 0) for part in self.may_misalign]
        return [window.holds(ir, self.moving, ir.binary("add", start, self.fixed), length), *self.guards, *aligned]

    def pointer(self, ir: Builder, window: Window) -> Operand:
        return ir.offset(window.pointer(ir, self.fixed), self.moving)

    def locate(self, ir: Builder, pointer: Operand, row: Row) -> Operand:
        for steps, coefficient in zip(row, self.strides.values(), strict=True):
            pointer = ir.offset(pointer, ir.binary("mul", coefficient, steps)) if steps else pointer
        return pointer
