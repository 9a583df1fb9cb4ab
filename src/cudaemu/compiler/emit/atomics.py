"""Atomics, applied in lane order. Shared memory needs no locked instruction: a cluster runs on one thread at a time."""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler.effects import Access, data_args
from cudaemu.compiler.emit.addressing import Address
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, evaluate, varying
from cudaemu.compiler.emit.memory import alias_of, ordered, uniform_pointer
from cudaemu.compiler.emit.scattered import check_each_lane
from cudaemu.compiler.emit.services import field
from cudaemu.compiler.llvm import Builder, Operand
from cudaemu.compiler.ssa import BITS, Value

# The updates whose order does not matter, and LLVM's reduction for each.
_REDUCTIONS = {name: name for name in ("add", "or", "xor", "and", "umax", "umin")} | {"max": "smax", "min": "smin"}


def _combine(ir: Builder, access: Access, old: Operand, operands: list[Operand]) -> Operand:
    assert access.update
    leaves = {Value("operand", operand.element): operand for operand in (old, *operands)}
    return evaluate(ir, access.update.combine(*leaves), leaves)


def _exchange(ir: Builder, pointer: Operand, expected: Operand, new: Operand) -> tuple[Operand, Operand]:
    """Compare and swap. Gives what was there, and whether it was replaced."""
    bits = f"i{BITS[new.element]}"
    pair = f"{{{bits}, i1}}"
    outcome = ir.fresh(
        f"cmpxchg {pointer}, {ir.bitcast(expected, bits)}, {ir.bitcast(new, bits)} seq_cst seq_cst", pair
    )
    found = ir.bitcast(ir.fresh(f"extractvalue {outcome}, 0", bits), new.element)
    return found, ir.fresh(f"extractvalue {outcome}, 1", "i1")


def _transact(ir: Builder, access: Access, pointer: Operand, change: Callable[[Operand], Operand]) -> Operand:
    """Replace the value at `pointer` by `change(value)`, atomically. Gives the old value."""
    if access.space == "shared":
        old = ir.load(pointer, access.type, 0, alias_of(access))
        ir.store(pointer, change(old), alias_of(access))
        return old
    expected = ir.alloca(access.type)
    ir.store(expected, ir.load(pointer, access.type, volatile=True))

    def failed() -> Operand:
        old = ir.load(expected, access.type)
        found, replaced = _exchange(ir, pointer, old, change(old))
        ir.store(expected, found)
        return ir.binary("xor", replaced, 1)

    with ir.loop_while(failed):
        pass
    return ir.load(expected, access.type)


def _update(ir: Builder, access: Access, pointer: Operand, operands: list[Operand]) -> Operand:
    name = access.update.name if access.update and access.space != "shared" else ""
    if name == "cmpxchg":
        return _exchange(ir, pointer, *operands)[0]
    if name:
        return ir.fresh(f"atomicrmw {name} {pointer}, {operands[0]} seq_cst", access.type)
    return _transact(ir, access, pointer, lambda old: _combine(ir, access, old, operands))


def emit_atomic(gang: Gang, atomic: Value) -> Lanes | None:
    """Gives the old values, if anything uses them."""
    address, wanted = Address(gang, atomic), atomic in gang.plan.used
    operands = [gang.vector(arg) for arg in data_args(atomic)]
    with ordered(gang.ir, atomic.detail):
        old = (_at_one_place if address.is_uniform else _at_many_places)(address, operands, wanted)
    return varying(old[0]) if old else None


def _at_one_place(address: Address, operands: list[Operand], wanted: bool) -> list[Operand]:
    """All the lanes' updates are made as one."""
    gang, access = address.gang, address.access
    ir, pointer = gang.ir, uniform_pointer(address)
    assert access.update
    if gang.lanes == 1:
        return [ir.splat(_update(ir, access, pointer, [ir.extract(operand, 0) for operand in operands]), 1)]
    readers = [gang.spill(f"value {k}", operand) for k, operand in enumerate(operands)]
    running = ir.alloca(access.type)
    olds: list[Operand] = []

    def in_turn(start: Operand) -> Operand:
        def one_lane(lane: Operand) -> list[Operand]:
            old = ir.load(running, access.type)
            ir.store(running, _combine(ir, access, old, [read(lane) for read in readers]))
            return [old] * wanted

        ir.store(running, start)
        olds[:] = gang.collect([access.type] * wanted, one_lane, unroll=False)
        return ir.load(running, access.type)

    if access.update.name not in _REDUCTIONS:
        _transact(ir, access, pointer, in_turn)
        return [ir.load(gang.result_buffer(0), access.type, gang.lanes, "scratch")] * wanted
    reduction = _REDUCTIONS[access.update.name]
    values = gang.neutral_where_inactive(reduction, operands[0])
    total = ir.call(f"llvm.vector.reduce.{reduction}.{values.mangled}", access.type, 0, values)
    start = _update(ir, access, pointer, [total])
    if wanted:
        in_turn(start)
    return olds


def _at_many_places(address: Address, operands: list[Operand], wanted: bool) -> list[Operand]:
    gang, access = address.gang, address.access
    ir = gang.ir

    def update_all(pointer_of: Callable[[Operand], Operand], unroll: bool) -> list[Operand]:
        readers = [gang.spill(f"value {k}", operand) for k, operand in enumerate(operands)]

        def one_lane(lane: Operand) -> list[Operand]:
            return [_update(ir, access, pointer_of(lane), [read(lane) for read in readers])] * wanted

        return gang.collect([access.type] * wanted, one_lane, unroll)

    def through_engine() -> list[Operand]:
        address.ask("translate")
        return update_all(lambda lane: ir.load(ir.offset(field(ir, "addresses"), lane, "i64"), "ptr"), unroll=False)

    if not gang.variant.optimised:
        return through_engine()
    where = check_each_lane(address)

    def directly() -> list[Operand]:
        index = gang.spill("index", where.indices)
        return update_all(lambda lane: where.at(ir, index(lane)), unroll=access.space == "shared")

    return ir.choose(where.good, directly, through_engine, likely=True)
