"""Branches, calls and the ends of threads (PTX ISA 9.7.12 and 9.7.19)."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Failure
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.layout import CallOperands, callees
from cudaemu.compiler.scope import piece_types
from cudaemu.compiler.ssa import Block, Value
from cudaemu.ptx import syntax


def _name(op: Operation, which: int) -> str:
    operand = op.operand(which)
    if not isinstance(operand, syntax.Symbol):
        raise op.invalid("expected a label")
    return operand.name


@instruction("bra [uni]")
def branch(op: Operation) -> None:
    target, guard = op.scope.label(op, _name(op, 0)), op.instruction.guard
    if guard is None:
        op.scope.cursor.leave(target)
    else:
        op.scope.cursor.branch(op.read(guard, "pred"), target)


@instruction("brx idx [uni]")
def branch_by_index(op: Operation) -> None:
    cursor, labels = op.scope.cursor, op.scope.body.targets.get(_name(op, 1))
    if not labels:
        raise op.invalid("expected a list of branch targets")
    outside = ops.icmp("uge", op.read(0, "u32"), len(labels))
    op.fail_if(outside, Failure("illegal_instruction", "an index past its table of labels"))

    def bisect(low: int, high: int) -> None:
        if high - low == 1:
            cursor.leave(op.scope.label(op, labels[low]))
            return
        middle = (low + high) // 2
        with cursor.when(ops.icmp("ult", op.read(0, "u32"), middle)):
            bisect(low, middle)
        bisect(middle, high)

    bisect(0, len(labels))


def _argument(op: Operation, operand: syntax.Operand, parameter: syntax.Variable) -> list[Value]:
    types = piece_types(parameter)
    variable = op.scope.call_parameter(operand.name) if isinstance(operand, syntax.Symbol) else None
    pieces = _recut(op.scope.get_pieces(variable) if variable else [op.read(operand, parameter.type)], types)
    if len(pieces) != len(types):
        raise op.invalid(f"the argument for {parameter.name} has the wrong size")
    return pieces


def _recut(pieces: list[Value], types: list[str]) -> list[Value]:
    """The same bits as pieces of `types`: eight bytes may be a scalar on one side and an array on the other."""
    if len(pieces) == 2 and types == ["i64"]:
        return [ops.pack(pieces)]
    if len(pieces) == 1 and pieces[0].bits == 64 and types == ["i32"] * 2:
        return ops.unpack(pieces[0], "i32")
    return [ops.resize(piece, types[0]) for piece in pieces] if types else []


def _call(op: Operation, operands: CallOperands, callee: syntax.Function) -> None:
    if len(operands.arguments) != len(callee.parameters) or len(operands.results) > len(callee.results):
        raise op.invalid(f"the operands do not match the parameters of {callee.name}")
    arguments = [_argument(op, *pair) for pair in zip(operands.arguments, callee.parameters, strict=True)]
    for destination, pieces in zip(operands.results, op.scope.lowering.call(op, callee, arguments), strict=False):
        variable = op.scope.call_parameter(destination.name) if isinstance(destination, syntax.Symbol) else None
        if variable:
            op.scope.set_pieces(variable, _recut(pieces, piece_types(variable)))
        elif len(pieces) in (1, 2):
            op.write(ops.pack(pieces), destination)
        else:
            raise op.invalid("the result does not fit a register")


@instruction("call [uni]")
def call(op: Operation) -> None:
    module, cursor = op.scope.lowering.module, op.scope.cursor
    operands, candidates = CallOperands.of(op.instruction), callees(module, op.scope.function, op.instruction)
    if isinstance(operands.target, syntax.Symbol):
        if not candidates:
            raise op.invalid(f"{operands.target.name} is not a device function")
        _call(op, operands, candidates[0])
        return
    end = Block()
    for callee in candidates:
        with cursor.when(ops.icmp("eq", op.read(operands.target, "u64"), op.read(syntax.Symbol(callee.name), "u64"))):
            _call(op, operands, callee)
            cursor.leave(end)
    cursor.fail(op.site, Failure("bad_call"), op.read(operands.target, "u64"))
    cursor.enter(end)


@instruction("ret [uni]")
def return_(op: Operation) -> None:
    op.scope.cursor.leave(op.scope.end)


@instruction("exit")
def exit_(op: Operation) -> None:
    op.scope.cursor.leave(op.scope.lowering.exit)


@instruction("trap", "brkpt")
def trap(op: Operation) -> None:
    op.scope.cursor.fail(op.site, Failure("trap"))


@instruction("pmevent [mask]", "setmaxnreg inc|dec sync aligned u32", "griddepcontrol launch_dependents|wait")
def no_visible_effect(op: Operation) -> None:
    """Counters and register budgets are the hardware's affair, and a grid starts only after those that it follows."""
