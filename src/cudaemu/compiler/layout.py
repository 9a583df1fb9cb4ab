"""Where variables lie in the parameter and shared spaces, and which functions a kernel can reach."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cudaemu.compiler.abi import CONSTANTS
from cudaemu.ptx import syntax


def align(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def parameter_offsets(parameters: Iterable[syntax.Variable], start: int = 0) -> list[int]:
    offsets, end = [], start
    for parameter in parameters:
        offsets.append(align(end, parameter.alignment))
        end = offsets[-1] + parameter.size
    return offsets


def instructions(function: syntax.Function) -> Iterator[syntax.Instruction]:
    if function.body:
        yield from (statement for statement in function.body.statements if isinstance(statement, syntax.Instruction))


class CallOperands(NamedTuple):
    results: tuple[syntax.Operand, ...]
    target: syntax.Operand
    arguments: tuple[syntax.Operand, ...]
    candidates: str  # The label of an indirect call's prototype or list of targets.

    @classmethod
    def of(cls, call: syntax.Instruction) -> CallOperands:
        rest = list(call.operands)

        def take_group() -> tuple[syntax.Operand, ...]:
            if rest and isinstance(group := rest[0], syntax.Group):
                del rest[0]
                return group.items
            return ()

        results, target, arguments = take_group(), rest.pop(0) if rest else syntax.Sink(), take_group()
        return cls(results, target, arguments, rest[0].name if rest and isinstance(rest[0], syntax.Symbol) else "")


def _signature(callee: syntax.Function | syntax.Prototype) -> list[list[int]]:
    return [[max(variable.size, 4) for variable in side] for side in (callee.results, callee.parameters)]


def callees(module: syntax.Module, caller: syntax.Function, call: syntax.Instruction) -> list[syntax.Function]:
    """The functions that `call` may reach. Through a pointer, those whose address is taken and whose sizes fit."""
    operands = CallOperands.of(call)
    if isinstance(operands.target, syntax.Symbol):
        names: Iterable[str] = [operands.target.name]
    else:
        assert caller.body
        names = caller.body.targets.get(operands.candidates, module.address_taken)
        if prototype := caller.body.prototypes.get(operands.candidates):
            names = [name for name in names if _signature(module.functions[name]) == _signature(prototype)]
    found = [module.functions[name] for name in names if name in module.functions]
    return [function for function in found if not function.is_kernel]


def call_graph(module: syntax.Module, kernel: str) -> dict[str, list[str]]:
    """For the kernel and each function that it can reach, the callee of each call."""
    graph: dict[str, list[str]] = {}
    pending = [kernel]
    while pending:
        if (name := pending.pop()) not in graph:
            function = module.functions[name]
            calls = [instruction for instruction in instructions(function) if instruction.opcode == "call"]
            graph[name] = [callee.name for call in calls for callee in callees(module, function, call)]
            pending += graph[name]
    return graph


class SharedLayout(NamedTuple):
    addresses: dict[tuple[str, str], int]  # By function (empty at module scope) and name.
    static_size: int
    end: int  # Where dynamic shared memory starts.
    variables: dict[tuple[str, str], syntax.Variable]


def names_used(function: syntax.Function) -> Iterator[str]:
    for instruction in instructions(function):
        for operand in instruction.operands:
            base = operand.base if isinstance(operand, syntax.Address) else operand
            if isinstance(base, syntax.Symbol):
                yield base.name


def shared_layout(module: syntax.Module, functions: Iterable[str], gap: int = 0) -> SharedLayout:
    """Place the shared variables that `functions` name. All the unsized ones start where the others end."""
    used: dict[tuple[str, str], syntax.Variable] = {}
    for function in map(module.functions.__getitem__, functions):
        if function.body:
            names = set(names_used(function))
            for owner, variables in (("", module.variables), (function.name, function.body.variables)):
                used |= {(owner, name): v for name, v in variables.items() if v.space == "shared" and name in names}
    addresses, begin = {}, CONSTANTS["ReservedShared"]
    end = begin
    for key, variable in used.items():
        if variable.size:
            addresses[key] = align(end + gap, variable.alignment)
            end = addresses[key] + variable.size
    dynamic = align(
        end + gap * bool(addresses), max((max(v.alignment, 16) for v in used.values() if not v.size), default=1)
    )
    return SharedLayout(dict.fromkeys(used, dynamic) | addresses, end - begin, dynamic, used)


def static_shared_size(module: syntax.Module, kernel: str) -> int:
    return shared_layout(module, call_graph(module, kernel)).static_size
