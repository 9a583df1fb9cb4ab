"""Joins separately compiled PTX files into one module, as nvlink does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from cudaemu.ptx.errors import InvalidPtx
from cudaemu.ptx.scanner import quote
from cudaemu.ptx.syntax import Address, Body, Function, Group, Instruction, Module, Operand, Symbol, Variable
from cudaemu.ptx.targets import rank

_Entity = TypeVar("_Entity", Variable, Function)
# A file-local name that another file uses too becomes `name`, this, and the index of its file.
LOCAL_SEPARATOR = "$unit"


def link(units: Sequence[Module]) -> Module:
    """Names that no unit defines stay declarations, for the runtime to supply or refuse."""
    if len(units) == 1:
        return units[0]
    uses = Counter(name for unit in units for name in (*unit.variables, *unit.functions))
    variables: dict[str, Variable] = {}
    functions: dict[str, Function] = {}
    taken: set[str] = set()
    for index, unit in enumerate(units):
        entities: list[Variable | Function] = [*unit.variables.values(), *unit.functions.values()]
        renamed = {e.name: f"{e.name}{LOCAL_SEPARATOR}{index}" for e in entities if not e.linkage and uses[e.name] > 1}
        for variable in unit.variables.values():
            _define(variables, _rename_variable(variable, renamed))
        for function in unit.functions.values():
            _define(functions, _rename_function(function, renamed))
        taken.update(renamed.get(name, name) for name in unit.address_taken)
    for name in variables.keys() & functions.keys():
        raise InvalidPtx(f"{quote(name)} is a variable in one file and a function in another")
    return Module(
        max(unit.version for unit in units),
        max((unit.target for unit in units), key=rank),
        any(unit.debug for unit in units),
        variables,
        functions,
        tuple(name for name in functions if name in taken),
    )


def _strength(entity: Variable | Function) -> int:
    """Which of two entities with one name stays: a definition, then a weak one, then a declaration."""
    if entity.linkage == "extern" or (isinstance(entity, Function) and not entity.parse_body):
        return 0
    return 1 if entity.linkage in ("weak", "common") else 2


def _define(table: dict[str, _Entity], entity: _Entity) -> None:
    earlier = table.setdefault(entity.name, entity)
    if earlier is entity:
        return
    if _strength(earlier) == _strength(entity) == 2:
        raise InvalidPtx(f"{quote(entity.name)} is defined in more than one file")
    if _signature(earlier) != _signature(entity):
        raise InvalidPtx(f"{quote(entity.name)} is declared differently in two files")
    if _precedence(entity) > _precedence(earlier):
        table[entity.name] = entity


def _precedence(entity: Variable | Function) -> tuple[int, int]:
    """Of several `.common` variables the largest stays, and of several `.extern .shared` the most aligned."""
    if isinstance(entity, Function):
        return _strength(entity), 0
    return _strength(entity), entity.size if entity.linkage == "common" else entity.alignment * (entity.size == 0)


def _signature(entity: Variable | Function) -> object:
    if isinstance(entity, Variable):
        return entity.space
    return entity.is_kernel, [p.size for p in entity.results], [p.size for p in entity.parameters]


def _rename_variable(variable: Variable, renamed: Mapping[str, str]) -> Variable:
    relocations = tuple(r._replace(symbol=_rename_symbol(r.symbol, renamed)) for r in variable.relocations)
    return replace(variable, name=renamed.get(variable.name, variable.name), relocations=relocations)


def _rename_function(function: Function, renamed: Mapping[str, str]) -> Function:
    if not renamed or not function.parse_body:
        return replace(function, name=renamed.get(function.name, function.name))
    parse_body = partial(_rename_body, function.parse_body, function.results + function.parameters, renamed)
    return replace(function, name=renamed.get(function.name, function.name), parse_body=parse_body)


def _rename_body(parse: Callable[[], Body], parameters: tuple[Variable, ...], renamed: Mapping[str, str]) -> Body:
    body = parse()
    hidden = {*body.variables, *(parameter.name for parameter in parameters)}
    hidden.update(statement.name for statement in body.statements if not isinstance(statement, Instruction))
    if not hidden.isdisjoint(renamed.keys()):
        renamed = {old: new for old, new in renamed.items() if old not in hidden}
    statements = tuple(
        statement._replace(operands=tuple(_rename_operand(operand, renamed) for operand in statement.operands))
        if isinstance(statement, Instruction)
        else statement
        for statement in body.statements
    )
    targets = {label: tuple(renamed.get(name, name) for name in names) for label, names in body.targets.items()}
    return replace(body, statements=statements, targets=targets)


def _rename_operand(operand: Operand, renamed: Mapping[str, str]) -> Operand:
    if isinstance(operand, Symbol):
        return _rename_symbol(operand, renamed)
    if isinstance(operand, Address) and isinstance(operand.base, Symbol):
        return replace(operand, base=_rename_symbol(operand.base, renamed))
    if isinstance(operand, Group):
        return Group(tuple(_rename_operand(item, renamed) for item in operand.items))
    return operand


def _rename_symbol(symbol: Symbol, renamed: Mapping[str, str]) -> Symbol:
    return replace(symbol, name=renamed[symbol.name]) if symbol.name in renamed else symbol
