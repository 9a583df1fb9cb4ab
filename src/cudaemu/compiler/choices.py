"""Which optimised variants of a kernel are worth timing. The engine races them; these rules only order the field."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from cudaemu.compiler.abi import CONSTANTS, WARP_SIZE
from cudaemu.compiler.analysis import PER_THREAD
from cudaemu.compiler.effects import MEMORY_OPS, address_args
from cudaemu.compiler.llvm import Target
from cudaemu.compiler.plan import Plan
from cudaemu.compiler.traits import Traits
from cudaemu.compiler.variant import Variant

VECTORS_IN_FLIGHT = 4  # Enough independent work to hide the latency of arithmetic.
LARGE_KERNEL = 400  # Operations. It has independent work of its own, and takes long to compile.
MAX_LANE_OPERATIONS = 160_000  # Operations times lanes; compile time grows with it.


def _feasible(traits: Traits, variant: Variant) -> Variant:
    variant = traits.allow(replace(variant, rows=variant.block[0] < variant.threads))
    widest = 1 << (variant.threads - 1).bit_length()
    return traits.allow(variant if variant.across else replace(variant, lanes=min(variant.lanes, widest)))


def _follows_patterns(variant: Variant) -> bool:
    return all(name in variant.coordinates for name in PER_THREAD)


def _affordable(traits: Traits, lanes: int) -> bool:
    return lanes <= CONSTANTS["MaxLanes"] and lanes * traits.size <= MAX_LANE_OPERATIONS


def first_choice(traits: Traits, request: Variant, target: Target) -> Variant:
    """The widest gang whose loop-carried values fit the registers; wider if thread indices need it for a pattern."""
    native, registers = target.vector_bits // 32, 32 if target.vector_bits == 512 else 16
    lanes = native * VECTORS_IN_FLIGHT // (2 if traits.size > LARGE_KERNEL else 1)
    while lanes > native and (
        traits.carried_words * lanes // native > registers * 3 // 4 or not _affordable(traits, lanes)
    ):
        lanes //= 2
    if request.threads % lanes and request.threads % WARP_SIZE == 0:
        lanes = WARP_SIZE
    widths = [wider for wider in (lanes, 2 * lanes, 4 * lanes) if wider == lanes or _affordable(traits, wider)]
    options = [_feasible(traits, replace(request, lanes=w, across=not traits.has_loops, prefetch=True)) for w in widths]
    return next(filter(_follows_patterns, options), options[0])


def _alternatives(plan: Plan) -> Iterator[Variant]:
    traits, first = plan.traits, plan.variant
    whole_block = 1 << (first.threads - 1).bit_length()
    accesses = [value for value in plan.graph.values() if value.op in MEMORY_OPS and value.detail.space != "local"]
    scattered = [access for access in accesses if not all(plan.whole[arg] for arg in address_args(access))]
    uneven_loops = any(
        plan.splits(block, plan.whole) and block.loop and not all(s in block.loop for s in block.successors)
        for block in plan.graph.blocks
    )

    if uneven_loops and scattered:
        yield replace(first, lanes=1, across=False)
    if scattered and traits.has_loops:
        yield replace(first, lanes=max(first.lanes // 4, 1))
    if traits.uses_barriers or first.threads % first.lanes or (traits.has_loops and not scattered):
        yield replace(first, lanes=min(whole_block, CONSTANTS["MaxLanes"]), across=False)
    yield replace(first, lanes=first.lanes * 2 if traits.size > LARGE_KERNEL else first.lanes // 2 or 1)
    yield replace(first, prefetch=False)
    yield replace(first, across=not first.across)
    if plan.whole.bets:
        yield replace(first, bets=False)
    yield replace(first, lanes=first.lanes * 2)
    yield replace(first, lanes=first.lanes // 2 or 1)
    if not traits.has_loops:
        yield replace(first, lanes=first.lanes // 4 or 1)


def other_choices(plan: Plan) -> list[str]:
    """Likeliest first, each without its tier and block shape."""
    variants = dict.fromkeys(_feasible(plan.traits, variant) for variant in _alternatives(plan))
    worthwhile = [
        v for v in variants if v != plan.variant and (v.lanes < plan.variant.lanes or _affordable(plan.traits, v.lanes))
    ]
    return [variant.options for variant in worthwhile]
