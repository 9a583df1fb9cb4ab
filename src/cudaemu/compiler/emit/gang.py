"""The state of emission within one copy of one block: which lanes are running, and the values at hand."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple

from cudaemu.compiler.abi import STRUCTS, WARP_SIZE
from cudaemu.compiler.emit.lanes import Lanes, compute, reshape, to_vector, varying
from cudaemu.compiler.emit.services import Outlines, field, setting
from cudaemu.compiler.emit.storage import Storage
from cudaemu.compiler.emit.tables import Tables
from cudaemu.compiler.llvm import Builder, Operand, literal, literals
from cudaemu.compiler.plan import Plan
from cudaemu.compiler.ssa import BITS, Block, Value

LANE_UNROLL = 8


class Checked(NamedTuple):
    """What is known of a group of accesses: if `good` (None for surely), all may go through `pointer`."""

    good: Operand | None
    pointer: Operand


class Gang:
    def __init__(self, ir: Builder, plan: Plan) -> None:
        self.ir = ir
        self.plan = plan
        self.variant = plan.variant
        self.lanes = plan.variant.lanes
        self.tables = Tables()
        self.storage = Storage(ir, plan)
        self.outlines = Outlines(ir.unit, plan.variant.optimised)
        self.number_slot = ir.alloca("i32")
        self.block_x_slot = ir.alloca("i32")
        used = plan.variant.used_lanes
        self.all_lanes = (
            literals("i1", [lane < used for lane in range(self.lanes)]) if used < self.lanes else literal("i1", 1, used)
        )
        self._invariants: dict[Value, Lanes] = {}
        self.enter(plan.graph.blocks[0], None)

    def enter(self, block: Block, mask: Operand | None) -> None:
        """Begin a block, or go on after a stop. `mask` is None in the whole copy."""
        self.block = block
        self.whole = mask is None
        self.shapes = self.plan.shapes(self.whole)
        self.active = mask or self.all_lanes
        # None when there is nothing to mask.
        self.mask = self.active if mask or self.variant.used_lanes < self.lanes else None
        self._at_hand: dict[Value, Lanes] = {}
        self.checked: dict[Value, Checked] = {}  # By the first access of each group.
        self.loaded: dict[Value, list[Operand]] = {}  # Loads that their bundles have made early.
        self.prefetched: set[object] = set()

    @contextmanager
    def tentatively(self, afresh: bool = False) -> Iterator[None]:
        """Forget, afterwards, what is fetched on a side path. With `afresh`, nothing is at hand there."""
        before, self._at_hand = self._at_hand, {} if afresh else dict(self._at_hand)
        yield
        self._at_hand = before

    def outline(self, key: Hashable, operands: Sequence[Lanes | Operand], emit: Callable[..., None]) -> None:
        """Call a function whose body is `emit(gang, *operands)`. That gang knows its lanes and its place, no more."""
        forms = tuple(operand.form if isinstance(operand, Lanes) else "" for operand in operands)
        args = [part for operand in operands for part in (operand.parts if isinstance(operand, Lanes) else [operand])]

        def define(ir: Builder, bits: Operand, *parameters: Operand) -> None:
            inner, remaining = copy(self), iter(parameters)
            inner.ir, inner.number_slot = ir, field(ir, "gang")
            inner.enter(self.block, ir.bitcast(bits, "i1", self.lanes))
            emit(
                inner,
                *(
                    Lanes(operand.shape, tuple(next(remaining) for _ in operand.parts))
                    if isinstance(operand, Lanes)
                    else next(remaining)
                    for operand in operands
                ),
            )

        self.outlines.call(self.ir, (key, forms), [self.ir.bits_of(self.active), *args], define)

    # Values.

    def get(self, value: Value) -> Lanes:
        found = self._at_hand.get(value) or self._invariants.get(value)
        if found is None:
            shape = self.shapes[value]
            if value.op == "special" and not (shape and shape.is_constant(value.bits)):
                found = self._special(value)
            else:
                found = self.storage.load(value, shape)
            self._at_hand[value] = found
        return found

    def vector(self, value: Value) -> Operand:
        return to_vector(self.ir, self.get(value))

    def put(self, value: Value, lanes: Lanes) -> None:
        self._at_hand[value] = lanes = reshape(self.ir, lanes, self.shapes[value])
        if self.plan.bit.get(value, 0) & (self.plan.live_out[self.block.index] | self.plan.in_frame):
            self.storage.store(value, lanes, None if self.whole else self.active)

    def compute(self, value: Value) -> None:
        ir, shape = self.ir, self.shapes[value]
        if value in self._at_hand:
            return
        if value in self.plan.invariant:
            if value not in self._invariants:
                with ir.prologue():
                    self._invariants[value] = self._invariant(value)
        elif shape and shape.is_constant(value.bits):
            self._at_hand[value] = self.storage.load(value, shape)
        elif value.op != "special":
            self.put(value, compute(ir, value, [self.get(arg) for arg in value.args], shape))

    def _invariant(self, value: Value) -> Lanes:
        ir, shape = self.ir, self.plan.masked[value]
        if value.op == "parameter":
            scalar = ir.load_invariant(ir.offset(setting(ir, "parameters"), value.detail), value.type)
        elif value.op == "symbol":
            scalar = ir.load_invariant(ir.offset(setting(ir, "symbols"), value.detail, "i64"), "i64")
        elif value.op == "special":
            scalar = setting(ir, value.detail.replace(".", "_"))
        else:
            return compute(ir, value, [self.get(arg) for arg in value.args], shape)
        return Lanes(shape, (scalar,))

    def _special(self, value: Value) -> Lanes:
        ir, name, shape = self.ir, value.detail, self.shapes[value]
        if name == "ctaid.x":
            return Lanes(shape, (ir.load(self.block_x_slot, "i32"),))
        if name.startswith("ctaid"):
            return Lanes(shape, (setting(ir, name.replace(".", "_")),))
        coordinate = self.variant.coordinates.get(name)
        if coordinate is None:
            return reshape(ir, varying(self.load_per_thread(name.replace(".", "_"))), shape)
        base = ir.binary("udiv", self.first_thread(), coordinate.divisor)
        wraps = 0 < coordinate.divisor * coordinate.modulus < self.variant.threads
        return Lanes(shape, (ir.binary("urem", base, coordinate.modulus) if wraps else base,))

    # The gang's place in its block.

    def number(self) -> Operand:
        return literal("i32", 0) if self.variant.gangs == 1 else self.ir.load(self.number_slot, "i32")

    def first_thread(self) -> Operand:
        return self.ir.binary("mul", self.number(), self.variant.lanes_per_block)

    def per_thread(self, name: str) -> tuple[Operand, str]:
        """This gang's part of one of the Block's arrays, and the type of its elements."""
        element = STRUCTS["Block"].fields[name].type
        return self.ir.offset(field(self.ir, name), self.first_thread(), element), element

    def load_per_thread(self, name: str) -> Operand:
        return self.ir.load(*self.per_thread(name), self.lanes)

    def spread(self, per_warp: Operand) -> Operand:
        """Give each lane its warp's element."""
        return self.ir.shuffle(per_warp, [lane // WARP_SIZE for lane in range(self.lanes)])

    # Lanes.

    def only_active(self, condition: Operand) -> Operand:
        return self.ir.binary("and", condition, self.mask) if self.mask else condition

    def neutral_where_inactive(self, op: str, vector: Operand) -> Operand:
        """Give inactive lanes the value that the integer operation `op` ignores."""
        sign = 1 << BITS[vector.element] - 1
        neutral = {"and": -1, "umin": -1, "smax": sign, "smin": sign - 1}.get(op, 0)
        return self.ir.select(self.active, vector, literal(vector.element, neutral, self.lanes))

    def first_active(self) -> Operand | int:
        if self.whole or self.lanes == 1:
            return 0
        return self.ir.resize(self.ir.intrinsic("cttz", self.ir.bits_of(self.active), literal("i1", 1)), "i32")

    def store_mask(self, pointer: Operand, mask: Operand | None = None) -> None:
        """As words, the way that the engine reads it."""
        ir = self.ir
        ir.store(pointer, ir.cast("zext", ir.bits_of(mask or self.active), f"i{max(self.lanes, 64)}"), "engine")

    def spill(self, purpose: str, vector: Operand) -> Callable[[Operand], Operand]:
        """Put a vector where its lanes can be read by a number that is known only at run time."""
        ir = self.ir
        if scalar := ir.splatted(vector):
            return lambda _: scalar
        buffer = ir.buffer(purpose, 16 * self.lanes)
        ir.store(buffer, vector, "scratch")
        return lambda lane: ir.load(ir.offset(buffer, lane, vector.element), vector.element, 0, "scratch")

    def each_lane(self, body: Callable[[Operand], None], descending: bool = False, unroll: bool = True) -> None:
        """Run `body(lane)`, with an i64, for each active lane in turn."""
        ir = self.ir
        if self.whole:
            lanes = self.variant.used_lanes
            step = LANE_UNROLL if unroll and lanes % LANE_UNROLL == 0 else 1
            with ir.repeat(lanes, step) as first:
                for extra in range(step):
                    lane = ir.binary("add", first, extra)
                    body(ir.binary("sub", literal("i64", lanes - 1), lane) if descending else lane)
            return
        words = max(self.lanes // 64, 1)
        buffer, remaining = ir.buffer("mask", 8 * words), ir.alloca("i64")
        self.store_mask(buffer)
        with ir.repeat(words) as step_number:
            word = ir.binary("sub", literal("i64", words - 1), step_number) if descending else step_number
            ir.store(remaining, ir.load(ir.offset(buffer, word, "i64"), "i64"))
            with ir.loop_while(lambda: ir.binary("icmp ne", ir.load(remaining, "i64"), 0)):
                bits = ir.load(remaining, "i64")
                if descending:
                    bit = ir.binary("xor", ir.intrinsic("ctlz", bits, literal("i1", 1)), 63)
                    ir.store(remaining, ir.binary("xor", bits, ir.binary("shl", literal("i64", 1), bit)))
                else:
                    bit = ir.intrinsic("cttz", bits, literal("i1", 1))
                    ir.store(remaining, ir.binary("and", bits, ir.binary("sub", bits, 1)))
                body(ir.binary("add", ir.binary("shl", word, 6), bit))

    def result_buffer(self, index: int) -> Operand:
        return self.ir.buffer(f"result {index}", 16 * self.lanes)

    def collect(self, types: list[str], body: Callable[[Operand], list[Operand]], unroll: bool = True) -> list[Operand]:
        """Vectors of what `body(lane)` gives for each active lane."""
        ir = self.ir
        buffers = [self.result_buffer(index) for index in range(len(types))]

        def one_lane(lane: Operand) -> None:
            for buffer, scalar in zip(buffers, body(lane), strict=True):
                ir.store(ir.offset(buffer, lane, scalar.element), scalar, "scratch")

        self.each_lane(one_lane, unroll=unroll)
        return [ir.load(buffer, type, self.lanes, "scratch") for buffer, type in zip(buffers, types, strict=True)]

    def fail(self, site: int) -> None:
        """End the launch. This ends the LLVM block too."""
        self.store_mask(field(self.ir, "mask"))
        self.outlines.service(self.ir, "fail", site)
        self.ir.statement("unreachable")
