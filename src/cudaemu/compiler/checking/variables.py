"""Finds the shared or local variable that each address was derived from, so that it can be held to that one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler.effects import MEMORY_OPS, Variable
from cudaemu.compiler.folding import constant
from cudaemu.compiler.ssa import Graph, Value, backward_slice
from cudaemu.ptx import syntax

if TYPE_CHECKING:
    from cudaemu.compiler.instructions.operation import Operation
    from cudaemu.compiler.layout import SharedLayout
    from cudaemu.compiler.scope import Scope

RED_ZONE = 256  # Bytes between shared variables, for the addresses that cannot be traced.
NUMBER, MIXED = "number", "mixed"
_FRAME_POINTER = "%SPL"

Fact = Variable | str


def _marked(address: Value, variable: Variable) -> Value:
    return Value("variable", address.type, (address,), variable)


def shared_variable(layout: SharedLayout, key: tuple[str, str]) -> Value:
    address = layout.addresses[key]
    return _marked(constant("i64", address), Variable("shared", address, layout.variables[key].size))


def local_variable(scope: Scope, name: str) -> Value:
    """A subroutine's frame has no fixed address, so only the end of the stack bounds its variables."""
    address, variable = scope.local_address(name), scope.body.variables.get(name)
    if variable is None or address.constant is None:
        return address
    return _marked(address, Variable("local", address.constant, variable.size))


def list_shared(layout: SharedLayout) -> str:
    names = {layout.addresses[key]: (variable.size, key[1]) for key, variable in layout.variables.items()}
    return "".join(f"{address} {size} {name}\n" for address, (size, name) in sorted(names.items()))


def _offset_in_frame(statement: object) -> int | None:
    if isinstance(statement, syntax.Instruction) and statement.opcode == "add" and len(statement.operands) == 3:
        _, base, offset = statement.operands
        if isinstance(base, syntax.Register) and base.name == _FRAME_POINTER and isinstance(offset, syntax.Integer):
            return offset.value
    return None


def mark_local_array(op: Operation, statement: syntax.Instruction) -> None:
    """nvcc merges a function's arrays into one variable, but starts each with `add REGISTER, %SPL, OFFSET`."""
    scope, start = op.scope, _offset_in_frame(statement)
    depots = [name for name in scope.frame if name.startswith("__local_depot")]
    if start is None or len(depots) != 1 or statement.guard or not scope.routine.function.is_kernel:
        return
    later = [offset for offset in map(_offset_in_frame, scope.body.statements) if offset and offset > start]
    end = min(later, default=scope.body.variables[depots[0]].size)
    op.write(_marked(op.read(0), Variable("local", scope.frame[depots[0]] + start, end - start)))


def _infer(value: Value, facts: dict[Value, Fact]) -> Fact:
    if value.op == "variable":
        variable: Variable = value.detail
        return variable
    if value.op in ("phi", "select"):
        known = {facts[v] for v in (value, *value.args[value.op == "select" :]) if v in facts}
        return known.pop() if len(known) == 1 else MIXED
    pointers = [facts[arg] for arg in value.args if facts.get(arg, NUMBER) != NUMBER] if not value.site else []
    if not pointers:
        return NUMBER
    moves = value.op in ("add", "or", "zext", "trunc") or (
        value.op in ("sub", "pointer") and facts[value.args[0]] != NUMBER
    )
    leaves_block = value.op == "pointer" and not value.detail
    return pointers[0] if moves and len(pointers) == 1 and not leaves_block else MIXED


def trace_variables(graph: Graph) -> None:
    accesses = [value for value in graph.values() if value.op in MEMORY_OPS]
    involved = backward_slice((access.args[0] for access in accesses), through_effects=False)
    facts: dict[Value, Fact] = {value: NUMBER for value in involved if value.op == "const"}
    values = [value for value in graph.values() if value in involved]
    changed = True
    while changed:
        changed = False
        for value in values:
            if (fact := _infer(value, facts)) != facts.get(value) and facts.get(value) != MIXED:
                facts[value], changed = fact, True
    for access in accesses:
        if isinstance(fact := facts[access.args[0]], Variable):
            access.detail = access.detail._replace(variable=fact)
    graph.substitute({value: value.args[0] for value in graph.values() if value.op == "variable"})
