"""Lowering that marks source lines, and keeps each variable where gdb can read and change it."""

from __future__ import annotations

from collections import defaultdict
from itertools import count

from cudaemu.compiler import ops
from cudaemu.compiler.debugging import pointers
from cudaemu.compiler.debugging.file_scope import FileScope, find_symbol
from cudaemu.compiler.debugging.source import Home, Level, Position
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.layout import align, instructions, parameter_offsets
from cudaemu.compiler.lowering import INLINE_GROWTH, LEAST_GPU_FRAME, Lowering, Routine
from cudaemu.compiler.scope import Scope
from cudaemu.compiler.ssa import Graph, Site, Value
from cudaemu.ptx import syntax
from cudaemu.ptx.dwarf import Entry, Place, Span, unqualified

SLOT = 8
MAX_RECURSION = 8  # Levels that a backtrace shows.
MAX_DEPTH = 60
_VARIABLES = ("variable", "formal_parameter")


def lower_for_debugger(module: syntax.Module, kernel: str) -> Graph:
    """Work that takes a whole warp at once interleaves local memory, so such a kernel gets only its lines."""
    graph = DebugLowering(module, kernel, with_variables=True).graph()
    if any(value.op == "collective" for value in graph.values()):
        return DebugLowering(module, kernel, with_variables=False).graph()
    return graph


class DebugLowering(Lowering):
    def __init__(self, module: syntax.Module, kernel: str, with_variables: bool) -> None:
        super().__init__(module, kernel, (), False)
        self.with_variables = with_variables
        self.kernel = module.functions[kernel]
        parameters = self.kernel.parameters
        self.parameter_size = parameter_offsets(parameters)[-1] + parameters[-1].size if parameters else 0
        self.file_scope = FileScope(module)
        self.position: Position | None = None
        self.unknown_caller: Position | None = None
        self.call_numbers = count()
        self._growth = 0

    def new_scope(self, routine: Routine, function: syntax.Function, frame_start: int, caller: Site | None) -> Scope:
        return DebugScope(self, routine, function, frame_start, caller)

    def inlines(self, op: Operation, callee: syntax.Function) -> bool:
        """gdb sees only the callers of what is inlined, so go some way even into recursion."""
        if super().inlines(op, callee):
            return True
        callers: list[str] = []
        site: Site | None = op.site
        while site:
            callers, site = [*callers, site.function], site.caller
        is_deep = callers.count(callee.name) >= MAX_RECURSION or len(callers) >= MAX_DEPTH
        if is_deep or self._growth > INLINE_GROWTH or not op.scope.routine.function.is_kernel:
            return False
        self._growth += sum(1 for _ in instructions(callee))
        return True

    def stack_charge(self, callee: Routine) -> int:
        """The copies that are kept for gdb must not make a stack overflow."""
        variables = callee.function.body.variables.values() if callee.function.body else ()
        return LEAST_GPU_FRAME + sum(variable.size for variable in variables if variable.space == "local")


class DebugScope(Scope):
    """Its slots lie below its own local variables, out of the way of an overrun."""

    def __init__(
        self,
        lowering: DebugLowering,
        routine: Routine,
        function: syntax.Function,
        frame_start: int,
        caller: Site | None,
    ) -> None:
        assert function.body
        self._debug = lowering
        self._statements = statements = function.body.statements
        self._indices = {each.name: index for index, each in enumerate(statements) if isinstance(each, syntax.Label)}
        self._entry = function.debug_info.subprogram(self._indices) if function.debug_info else None
        self._slots: dict[Entry | str, int] = {}  # For variables, and for registers and parameters by name.
        self._slots_end = align(frame_start, 2 * SLOT)
        self._spans: dict[Entry, list[Span]] = {}
        self._outer_variables = lowering.file_scope.as_locals(function, self._entry) if self._entry else []
        if self._entry and lowering.with_variables:
            self._reserve_slots(function, self._entry)
        super().__init__(lowering, routine, function, self._slots_end, caller)

        self._call = lowering.position if caller else lowering.unknown_caller
        self._levels: dict[int, Level] = {}  # The innermost at each statement.
        self._moves: dict[int, list[tuple[Entry, Place]]] = defaultdict(list)  # Before each statement.
        self._targets = self._branch_targets()
        self._opening = next(instructions(function), None)
        self._in_prologue = self._must_mark = True

    # Where variables are.

    def _reserve_slots(self, function: syntax.Function, entry: Entry) -> None:
        assert function.body
        sizes = {parameter.name: parameter.size for parameter in function.parameters if not function.is_kernel}
        sizes |= {name: 2 * SLOT if type == "b128" else SLOT for name, type in function.body.registers.items()}
        tests = _tests_behind_booleans(function)

        for variable in (*entry.walk(), *self._outer_variables):
            if variable.tag in _VARIABLES:
                spans: list[Span] = variable.get("location", [])
                if (type := unqualified(variable.get("type"))) and type.get("name") == "bool":
                    spans = [span._replace(place=tests.get(span.place, span.place)) for span in spans]
                self._spans[variable] = spans
                if not _is_in_one_register(spans):
                    self._reserve(variable, SLOT)
                for span in spans:
                    if span.place.name in sizes:
                        self._reserve(span.place.name, sizes[span.place.name])

    def _reserve(self, owner: Entry | str, size: int) -> None:
        if owner not in self._slots:
            self._slots[owner] = self._slots_end
            self._slots_end += align(size, SLOT)

    def _branch_targets(self) -> set[int]:
        named = {name for names in self.body.targets.values() for name in names}
        branches = (each for each in instructions(self.function) if each.opcode == "bra")
        named.update(target.name for each in branches for target in each.operands if isinstance(target, syntax.Symbol))
        return {self._indices[name] for name in named if name in self._indices}

    def _slot(self, owner: Entry | str) -> Value:
        return ops.add(self.routine.frame_base(self.cursor), self._slots[owner])

    def _spill(self, op: Operation, value: Value, address: Value) -> None:
        op.effect("spill", "void", (ops.resize(value, "i8") if value.bits == 1 else value, address))

    def _host_address(self, op: Operation, place: Place) -> Value | None:
        module, shared, name = self.lowering.module, self.lowering.shared.addresses, place.name
        owners = [owner for owner in (self.function.name, "", self._debug.kernel.name) if (owner, name) in shared]
        if place.kind == "address":
            base = self.read_register(op, name) if name in self.body.registers else None
        elif name in self.frame or name in self._slots:
            address = self.local_address(name) if name in self.frame else self._slot(name)
            base = ops.add(pointers.host_base(op, "local"), address)
        elif name in self.parameters and self.function.is_kernel:
            base = ops.add(pointers.host_base(op, "param"), self.address_of(op, name)[1])
        elif owners:
            base = ops.add(pointers.host_base(op, "shared"), shared[owners[0], name])
        elif symbol := find_symbol(module, name, self.function):
            base = ops.add(self.address_of(op, symbol)[1], pointers.distance_to_host(module.variables[symbol]))
        else:
            base = None
        return base and ops.add(ops.resize(base, "i64"), place.offset)

    def _house(self, op: Operation, variable: Entry) -> Home | None:
        """Give a variable its home. One that nvcc has left no trace of has none."""
        spans = self._spans[variable]
        if not spans:
            if not isinstance(bits := variable.get("const_value"), int):
                return None
            self._spill(op, constant("i64", bits), self._slot(variable))
            return Home(variable, self._slots[variable])
        first = spans[0].place
        if _is_in_one_register(spans):
            return Home(variable, self._slots[first.name]) if first.name in self._slots else None
        if len(spans) == 1 and first.name in self.frame:
            return Home(variable, self.frame[first.name] + first.offset)
        if (address := self._host_address(op, first)) is None:
            return None
        self._spill(op, address, self._slot(variable))
        for span in spans:
            during = range(self._indices.get(span.begin, 0), self._indices.get(span.end, len(self._statements)))
            if len(spans) > 1 or span.place.kind == "address":
                for index in (during.start, *(target for target in self._targets if target in during)):
                    self._moves[index].append((variable, span.place))
        return Home(variable, self._slots[variable], indirect=True)

    def _open(self, op: Operation, entry: Entry, parent: Level | None, call: Position | None) -> Level:
        """Make the level for `entry`, and those within it."""
        files = self.function.debug_info.files if self.function.debug_info else {}
        level = Level(entry, files, self.routine.function.is_kernel, parent, call)
        first, last = (entry.attributes.get(name) for name in ("low_pc", "high_pc"))
        if entry is self._entry:
            self._levels = dict.fromkeys(range(len(self._statements)), level)
        elif first and last:
            self._levels |= dict.fromkeys(
                range(self._indices.get(first.name, 0), self._indices.get(last.name, 0)), level
            )
        for child in (*entry.children, *(self._outer_variables if entry is self._entry else ())):
            if child in self._spans and (home := self._house(op, child)):
                level.homes.append(home)
            elif child.tag == "lexical_block":
                self._open(op, child, level, None)
            elif child.tag == "inlined_subroutine":
                site = Position(level, files.get(child.get("call_file"), ""), child.get("call_line", 0))
                self._open(op, child, None, site)
        return level

    # Statements.

    def lower_statements(self) -> None:
        if self._entry and self._opening:
            op = Operation(self, self._opening)
            for name, parameter in self.parameters.items():
                if name in self._slots and self.call_parameter(name):
                    for index, piece in enumerate(self.get_pieces(parameter)):
                        self._spill(op, piece, ops.add(self._slot(name), 4 * index))
            level = self._open(op, self._entry, None, self._call)
            if self.function.is_kernel:
                gap = Level(Entry("subprogram", None, {"name": "(more calls)"}), {}, True, call=Position(level, "", 0))
                self._debug.unknown_caller = Position(gap, "", 0)
        super().lower_statements()

    def lower_statement(self, index: int, statement: syntax.Instruction | syntax.Label) -> None:
        if isinstance(statement, syntax.Instruction) and self._levels:
            self._mark_line(index, statement)
        if isinstance(statement, syntax.Instruction) and statement.opcode == "call" and self._levels:
            op, number = Operation(self, statement), next(self._debug.call_numbers)
            op.effect("enter", "void", (), number)
            super().lower_statement(index, statement)
            self._must_mark = True
            self._mark_line(index, statement)
            op.effect("back", "void", (), number)
        else:
            super().lower_statement(index, statement)
        self._must_mark |= index in self._targets
        for variable, place in self._moves.get(index, ()):
            assert self._opening
            if address := self._host_address(op := Operation(self, self._opening), place):
                self._spill(op, address, self._slot(variable))

    def _mark_line(self, index: int, instruction: syntax.Instruction) -> None:
        """The prologue counts as the caller's, so that a function's arguments are in place at its first stop."""
        location = instruction.location
        self._in_prologue &= location is None or location.column == 0 or instruction.name == "cvta.param.u64"
        if self._in_prologue or location is None:
            return
        position, before = Position(self._levels[index], location.file, location.line), self._debug.position
        goes_on = position == before or (location.line == 0 and before and before.level is position.level)
        if self._must_mark or not goes_on:
            frame = self.routine.frame_base(self.cursor)
            Operation(self, instruction).effect("line", "void", (frame,), position)
            self._debug.position, self._must_mark = position, False

    # Registers.

    def read_register(self, op: Operation, name: str) -> Value:
        value = super().read_register(op, name)
        if name in self._slots:
            value = op.effect("reload", value.type, (value, self._slot(name)))
        if self._debug.with_variables and value.type == "i64" and pointers.takes_generic(op):
            return pointers.convert(op, value, self._debug.parameter_size, to_host=False)
        return value

    def write_register(self, op: Operation, name: str, value: Value, signed: bool) -> None:
        if self._debug.with_variables and value.type == "i64" and pointers.gives_generic(op):
            value = pointers.convert(op, value, self._debug.parameter_size, to_host=True)
        super().write_register(op, name, value, signed)
        if name in self._slots:
            self._spill(op, super().read_register(op, name), self._slot(name))


def _is_in_one_register(spans: list[Span]) -> bool:
    return len(spans) == 1 and spans[0].place.kind == "register"


def _tests_behind_booleans(function: syntax.Function) -> dict[Place, Place]:
    """nvcc fills a bool's register from its predicate only where the byte is needed, which may be lines later."""
    return {
        Place("register", byte.name): Place("register", test.name)
        for each in instructions(function)
        if each.opcode == "selp" and each.operands[1:3] == (syntax.Integer(1), syntax.Integer(0))
        if isinstance(byte := each.operands[0], syntax.Register)
        and isinstance(test := each.operands[-1], syntax.Register)
    }
