"""From PTX to one graph that holds a kernel and all that it calls.

Calls are inlined, up to a budget. Recursive functions, and the rest, become subroutines: a call stores a return
number and jumps, and a return branches on that number. Barriers and divergence inside them then need nothing new.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.abi import CONSTANTS
from cudaemu.compiler.checking.variables import RED_ZONE, list_shared
from cudaemu.compiler.cursor import Cursor
from cudaemu.compiler.effects import Access, Call, Failure
from cudaemu.compiler.folding import constant
from cudaemu.compiler.graphs import strong_components
from cudaemu.compiler.instructions.operation import STACK, Operation
from cudaemu.compiler.layout import align, call_graph, instructions, parameter_offsets, shared_layout
from cudaemu.compiler.passes.construct import live_variables
from cudaemu.compiler.scope import Scope, piece_types
from cudaemu.compiler.ssa import BITS, Block, Graph, Site, Value
from cudaemu.ptx import syntax
from cudaemu.ptx.errors import UnsupportedPtx

INLINE_GROWTH = 4000  # Statements that the extra copies of one function may add.
MAX_INLINE_DEPTH = 40
MAX_LOCAL_SIZE = 512 << 10  # The GPU's limit for a thread.
LEAST_GPU_FRAME = 8  # A return address. Counting no more, we never overflow a stack that a GPU would not.
FRAME_ALIGNMENT = 16

# Variables that belong to the thread. Those of a scope start with its number.
DEPTH, RETURN = "$depth", "$return"

Pieces = list[list[Value]]  # The values of each parameter, or of each result.


class CallSite(NamedTuple):
    site: Site
    caller: Routine
    callee: Routine
    before: Block
    after: Block


@dataclass(eq=False)
class Routine:
    """Code with a local frame of its own: the kernel or a subroutine, with whatever is inlined into it."""

    function: syntax.Function
    entry: Block = field(default_factory=Block)
    end: Block = field(default_factory=Block)
    prefix: str = ""
    frame_size: int = 0

    def frame_base(self, cursor: Cursor) -> Value:
        return constant("i64", 0) if self.function.is_kernel else ops.resize(cursor.get(self.base, "i32"), "i64")

    @property
    def base(self) -> str:
        return f"{self.prefix}frame"


def lower(module: syntax.Module, kernel: str, block: tuple[int, ...], checked: bool = False) -> Graph:
    """`block` is the block shape, or empty if it is not known."""
    return Lowering(module, kernel, block, checked).graph()


class Lowering:
    def __init__(self, module: syntax.Module, kernel: str, block: tuple[int, ...], checked: bool) -> None:
        self.checked = checked
        self.module = module
        self.block_shape = block
        self.cursor = Cursor()
        self.exit = Block()
        self.uses_reserved_shared = False
        self.stack_ratio = 0
        self._kernel = Routine(module.functions[kernel])
        self._numbers = count()
        self._subroutines: dict[str, Routine] = {}
        self._pending: list[Routine] = []
        self._calls: list[CallSite] = []

        calls = call_graph(module, kernel)
        self.shared = shared_layout(module, calls, RED_ZONE * checked)
        components = strong_components([kernel], calls.__getitem__)
        self._recursive = {name for part in components for name in part if len(part) > 1 or name in calls[name]}
        self._outlined = self._choose_subroutines(calls, [name for part in components for name in part])

    def _choose_subroutines(self, calls: dict[str, list[str]], callers_first: list[str]) -> set[str]:
        outlined = set(self._recursive)
        copies, depth = dict.fromkeys(calls, 0), dict.fromkeys(calls, 0)
        for name in callers_first:
            body = self.module.functions[name].body
            growth = (copies[name] - 1) * len(body.statements if body else ())
            if growth > INLINE_GROWTH or depth[name] > MAX_INLINE_DEPTH:
                outlined.add(name)
            if name in outlined or not copies[name]:
                copies[name], depth[name] = 1, 0
            for callee in calls[name]:
                copies[callee] += copies[name]
                depth[callee] = max(depth[callee], depth[name] + 1)
        return outlined

    def new_prefix(self) -> str:
        return f"{next(self._numbers)}:"

    # What lowering for a debugger does differently.

    def new_scope(self, routine: Routine, function: syntax.Function, frame_start: int, caller: Site | None) -> Scope:
        return Scope(self, routine, function, frame_start, caller)

    def inlines(self, op: Operation, callee: syntax.Function) -> bool:
        return callee.name not in self._outlined

    def stack_charge(self, callee: Routine) -> int:
        return callee.frame_size + LEAST_GPU_FRAME

    # The kernel.

    def graph(self) -> Graph:
        cursor, kernel = self.cursor, self._kernel
        start = cursor.block
        cursor.enter(kernel.entry)
        self.new_scope(kernel, kernel.function, 0, None).lower_statements()
        cursor.leave(self.exit)
        while self._pending:
            self._lower_subroutine(self._pending.pop())
        if self._calls:
            self._link_calls()
        cursor.start(self.exit)

        local_size = align(kernel.frame_size, FRAME_ALIGNMENT)
        start.variables[STACK] = constant("i32", local_size)
        once = [routine for name, routine in self._subroutines.items() if name not in self._recursive]
        local_size += sum(align(routine.frame_size, FRAME_ALIGNMENT) for routine in once)
        if local_size > MAX_LOCAL_SIZE:
            line = next(instructions(kernel.function)).line
            raise UnsupportedPtx(f"{local_size} bytes of local memory; a thread may have {MAX_LOCAL_SIZE}", line)
        begin = 0 if self.uses_reserved_shared else CONSTANTS["ReservedShared"]
        shared = (begin, self.shared.end, self.shared.end in self.shared.addresses.values())
        variables = list_shared(self.shared) if self.checked else ""
        return Graph(
            kernel.function.name, cursor.blocks, [], *shared, local_size, self.stack_ratio, variables=variables
        )

    # Calls.

    def call(self, op: Operation, callee: syntax.Function, arguments: Pieces) -> Pieces:
        if callee.body is None:
            return self._call_runtime(op, callee, arguments)
        if self.inlines(op, callee):
            return self._run_body(self.new_scope(op.scope.routine, callee, op.scope.frame_end, op.site), arguments)

        if callee.name not in self._subroutines:
            self._subroutines[callee.name] = Routine(callee, prefix=self.new_prefix())
            self._pending.append(self._subroutines[callee.name])
        call = CallSite(op.site, op.scope.routine, self._subroutines[callee.name], Block(), Block())
        self._pass("$argument", arguments)
        self.cursor.set(RETURN, constant("i32", len(self._calls)))
        self._calls.append(call)
        for block in (call.before, call.after, Block()):
            self.cursor.enter(block)
        return self._receive("$result", callee.results)

    def _call_runtime(self, op: Operation, callee: syntax.Function, arguments: Pieces) -> Pieces:
        def placed(variables: tuple[syntax.Variable, ...]) -> list[tuple[int, str]]:
            return [
                (offset + 4 * index, type)
                for variable, offset in zip(variables, parameter_offsets(variables), strict=True)
                for index, type in enumerate(piece_types(variable))
            ]

        results = tuple(placed(callee.results))
        call = Call(callee.name, tuple(offset for offset, _ in placed(callee.parameters)), results)
        function = Value("symbol", "i64", (), self.module.symbols[callee.name])
        effect = op.effect("call", "void", (function, *(piece for pieces in arguments for piece in pieces)), call)
        parts = iter(self.cursor.parts(effect, [type for _, type in results]))
        return [[next(parts) for _ in piece_types(variable)] for variable in callee.results]

    def _pass(self, channel: str, values: Pieces) -> None:
        for position, pieces in enumerate(values):
            for index, piece in enumerate(pieces):
                self.cursor.set(f"{channel}.{position}.{index}.{piece.type}", piece)

    def _receive(self, channel: str, variables: tuple[syntax.Variable, ...]) -> Pieces:
        return [
            [self.cursor.get(f"{channel}.{position}.{i}.{type}", type) for i, type in enumerate(piece_types(variable))]
            for position, variable in enumerate(variables)
        ]

    def _run_body(self, scope: Scope, arguments: Pieces) -> Pieces:
        cursor, function = self.cursor, scope.function
        op = Operation(scope, next(instructions(function), syntax.Instruction("ret", (), (), None, 0, None)))
        for variable, pieces in zip(function.parameters, arguments, strict=True):
            if variable.space == "reg":
                scope.write_register(op, variable.name, ops.pack(pieces), False)
            elif variable.name in scope.frame:
                for index, piece in enumerate(pieces):
                    address = ops.add(scope.local_address(variable.name), 4 * index)
                    op.store(Access("local", piece.type), address, [piece])
            else:
                scope.set_pieces(variable, pieces)

        allocates = any(instruction.opcode == "alloca" for instruction in instructions(function))
        if allocates:
            cursor.set(scope.prefix + STACK, cursor.get(STACK, "i32"))
        scope.lower_statements()
        if allocates:
            cursor.set(STACK, cursor.get(scope.prefix + STACK, "i32"))

        def result(variable: syntax.Variable) -> list[Value]:
            types = piece_types(variable)
            if variable.space == "reg":
                return [ops.resize(scope.read_register(op, variable.name), types[0])]
            if variable.name not in scope.frame:
                return scope.get_pieces(variable)
            address = scope.local_address(variable.name)
            return [op.load(Access("local", type), ops.add(address, 4 * i))[0] for i, type in enumerate(types)]

        return [result(variable) for variable in function.results]

    # Subroutines.

    def _lower_subroutine(self, routine: Routine) -> None:
        cursor, function = self.cursor, routine.function
        cursor.start(routine.entry)
        cursor.set(routine.prefix + RETURN, cursor.get(RETURN, "i32"))
        cursor.set(routine.base, cursor.get(STACK, "i32"))
        cursor.enter(grow_stack := Block())  # Filled in below, once the frame's size is known.
        cursor.enter(Block())
        results = self._run_body(
            self.new_scope(routine, function, 0, None), self._receive("$argument", function.parameters)
        )
        self._pass("$result", results)
        cursor.set(STACK, cursor.get(routine.base, "i32"))
        cursor.set(RETURN, cursor.get(routine.prefix + RETURN, "i32"))
        cursor.enter(routine.end)
        cursor.reopen(grow_stack)
        self._advance(STACK, align(routine.frame_size, FRAME_ALIGNMENT))

    def _advance(self, name: str, amount: int) -> Value:
        self.cursor.set(name, moved := ops.add(self.cursor.get(name, "i32"), amount))
        return moved

    def _link_calls(self) -> None:
        """Until now, each call has led straight to what follows it. That graph says what the caller must save."""
        live = live_variables(self.cursor.blocks)
        types = {value.detail: value.type for block in self.cursor.blocks for value in block.body if value.op == "get"}
        for call in self._calls:
            call.after.predecessors.clear()
            recursive = call.callee.function.name in self._recursive
            reentered = recursive and not call.caller.function.is_kernel
            saved = {name: types[name] for name in sorted(live(call.after)) if reentered and name[0] != "$"}
            self.cursor.reopen(call.before)
            if recursive:
                self._push_and_pop(call, saved)
            self.cursor.block.jump(call.callee.entry)

        for routine in self._subroutines.values():
            self.cursor.reopen(routine.end)
            *others, (_, last) = [(n, call.after) for n, call in enumerate(self._calls) if call.callee is routine]
            for number, after in others:
                self.cursor.branch(ops.icmp("eq", self.cursor.get(RETURN, "i32"), number), after)
            self.cursor.leave(last)

    def _push_and_pop(self, call: CallSite, saved: dict[str, str]) -> None:
        cursor = self.cursor
        slots, size = [], 0
        for name, type in sorted(saved.items(), key=lambda item: -BITS[item[1]]):
            slots.append((name, type, Access("local", type if BITS[type] >= 32 else "i32"), size))
            size += slots[-1][2].size
        size = align(size, FRAME_ALIGNMENT)
        charged = self.stack_charge(call.callee)
        used = size + align(call.callee.frame_size, FRAME_ALIGNMENT)
        self.stack_ratio = max(self.stack_ratio, -(-used // charged))

        cursor.reopen(call.after)
        self._advance(DEPTH, -charged)
        top = ops.resize(self._advance(STACK, -size), "i64")
        for name, type, access, offset in slots:
            load = cursor.effect(call.site, "load", "void", (ops.add(top, offset),), access)
            cursor.set(name, ops.resize(cursor.parts(load, [access.type])[0], type))

        cursor.reopen(call.before)
        with cursor.when(ops.icmp("ugt", self._advance(DEPTH, charged), ops.special("stack_size"))):
            cursor.fail(call.site, Failure("stack_overflow"))
        top = ops.resize(cursor.get(STACK, "i32"), "i64")
        for name, type, access, offset in slots:
            value = ops.resize(cursor.get(name, type), access.type)
            cursor.effect(call.site, "store", "void", (ops.add(top, offset), value), access)
        self._advance(STACK, size)
