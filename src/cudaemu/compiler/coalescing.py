"""Lets a phi share its place in the frame with its inputs, so that an accumulator is not copied at each barrier."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.plan import Plan


def share_frame_slots(plan: Plan) -> dict[Value, Value]:
    """For each vector that shares a slot, the value that the slot is named after."""

    def is_framed_vector(value: Value) -> bool:
        if value in plan.hoisted or not plan.in_frame & plan.bit.get(value, 0):
            return False
        return not (plan.whole[value] or plan.masked[value])

    phis = [phi for block in plan.graph.blocks for phi in block.phis if is_framed_vector(phi)]
    pairs = [(phi, arg) for phi in phis for arg in phi.args if is_framed_vector(arg)]
    if not pairs:
        return {}
    members = {value: plan.bit[value] for pair in pairs for value in pair}
    clashes = _live_at_definitions(plan, members)
    owner = {value: value for value in members}
    for phi, arg in pairs:
        a, b = owner[phi], owner[arg]
        if a is not b and not (clashes[a] & members[b] or clashes[b] & members[a]):
            owner |= dict.fromkeys(plan.values_in(members[b]), a)
            members[a] |= members[b]
            clashes[a] |= clashes[b]
    return owner


def _live_at_definitions(plan: Plan, wanted: dict[Value, int]) -> dict[Value, int]:
    found: dict[Value, int] = {}
    for block in plan.graph.blocks:
        found |= {phi: plan.live_in[block.index] | plan.set_of(block.phis) for phi in block.phis if phi in wanted}
        live = plan.live_out[block.index] | plan.set_of((block.condition,) if block.condition else ())
        for value in reversed(block.body):
            if value in wanted:
                found[value] = live
            live = live & ~plan.bit.get(value, 0) | plan.set_of(value.args)
    return found
