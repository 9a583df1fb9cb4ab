"""One copy of a PTX function within a kernel's graph: its registers, parameters, labels and local frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.abi import SPACE_BASES
from cudaemu.compiler.checking.variables import local_variable, mark_local_array, shared_variable
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.special import read_special
from cudaemu.compiler.instructions.table import find_row
from cudaemu.compiler.layout import align, parameter_offsets
from cudaemu.compiler.ssa import BITS, Block, Site, Value
from cudaemu.ptx import syntax

if TYPE_CHECKING:
    from cudaemu.compiler.lowering import Lowering, Routine


def piece_types(variable: syntax.Variable) -> list[str]:
    """A call's parameter lives in variables: a scalar in one, and an array in a word each."""
    if variable.count is None and variable.type == "pred":
        return ["i1"]
    return ["i64"] if variable.count is None and variable.size == 8 else ["i32"] * -(-variable.size // 4)


class Scope:
    def __init__(
        self, lowering: Lowering, routine: Routine, function: syntax.Function, frame_start: int, caller: Site | None
    ) -> None:
        assert function.body
        self.lowering = lowering
        self.cursor = lowering.cursor
        self.routine = routine
        self.function = function
        self.body = function.body
        self.caller = caller
        self.prefix = lowering.new_prefix()
        self.end = Block()
        self._labels = {label.name: Block() for label in self.body.statements if isinstance(label, syntax.Label)}
        self.parameters = {variable.name: variable for variable in (*function.results, *function.parameters)}

        self.frame: dict[str, int] = {}
        self.frame_end = frame_start
        for variable in self._variables_in_local_memory():
            self.frame[variable.name] = align(self.frame_end, variable.alignment)
            self.frame_end = self.frame[variable.name] + align(variable.size, 4)
        routine.frame_size = max(routine.frame_size, self.frame_end)

    def _variables_in_local_memory(self) -> list[syntax.Variable]:
        """Its local variables, and those of a device function's parameters whose address it takes."""
        found = [variable for variable in self.body.variables.values() if variable.space == "local"]
        if not self.function.is_kernel:
            moved = {
                statement.operands[-1].name
                for statement in self.body.statements
                if isinstance(statement, syntax.Instruction) and statement.opcode in ("mov", "cvta")
                if statement.operands and isinstance(statement.operands[-1], syntax.Symbol)
            }
            found += [variable for variable in self.parameters.values() if variable.name in moved]
        return found

    def lower_statements(self) -> None:
        for index, statement in enumerate(self.body.statements):
            self.lower_statement(index, statement)
        self.cursor.enter(self.end)

    def lower_statement(self, index: int, statement: syntax.Instruction | syntax.Label) -> None:
        if isinstance(statement, syntax.Label):
            self.cursor.enter(self._labels[statement.name])
            return
        op = Operation(self, statement)
        row = find_row(statement.opcode, statement.modifiers)
        if row is None:
            raise op.unsupported("this instruction is not supported")
        if statement.guard is None or statement.opcode == "bra":
            row.emit(op)
        else:
            with self.cursor.when(op.read(statement.guard, "pred")):
                row.emit(op)
        if self.lowering.checked:
            mark_local_array(op, statement)

    def label(self, op: Operation, name: str) -> Block:
        if name not in self._labels:
            raise op.invalid(f"{name} is not a label")
        return self._labels[name]

    def site(self, instruction: syntax.Instruction) -> Site:
        return Site(instruction.name, instruction.line, instruction.location, self.function.name, self.caller)

    # Registers.

    def register_type(self, op: Operation, name: str) -> str:
        declared = self.body.registers.get(name)
        if declared not in STORAGE:
            raise op.invalid(f"{name} is not a register that can be used here")
        return STORAGE[declared]

    def read_register(self, op: Operation, name: str) -> Value:
        if name not in self.body.registers:
            return read_special(op, name)
        return self.cursor.get(self.prefix + name, self.register_type(op, name))

    def write_register(self, op: Operation, name: str, value: Value, signed: bool) -> None:
        self.cursor.set(self.prefix + name, ops.resize(value, self.register_type(op, name), signed))

    # Variables.

    def address_of(self, op: Operation, name: str) -> tuple[str, Value]:
        """The state space of a variable or function, and its address there."""
        module, shared = self.lowering.module, self.lowering.shared.addresses
        if name in self.frame:
            return "local", local_variable(self, name) if self.lowering.checked else self.local_address(name)
        if self.function.is_kernel and name in self.parameters:
            offsets = dict(zip(self.parameters, parameter_offsets(self.function.parameters), strict=True))
            return "param", constant("i64", offsets[name])
        for owner in (self.function.name, ""):
            if (owner, name) in shared:
                address = constant("i64", shared[owner, name])
                return "shared", shared_variable(
                    self.lowering.shared, (owner, name)
                ) if self.lowering.checked else address
        if name in module.symbols:
            return "global", Value("symbol", "i64", (), module.symbols[name])
        raise op.invalid(f"{name} has no address")

    def local_address(self, name: str) -> Value:
        return ops.add(self.routine.frame_base(self.cursor), self.frame[name])

    @staticmethod
    def to_generic(space: str, address: Value) -> Value:
        """Global and constant addresses are generic already."""
        return ops.add(address, SPACE_BASES[space]) if space in ("shared", "local", "param") else address

    # The parameters of calls.

    def call_parameter(self, name: str) -> syntax.Variable | None:
        """The parameter of this name that lives in variables, if any."""
        variable = self.body.variables.get(name) or (None if self.function.is_kernel else self.parameters.get(name))
        return variable if variable and variable.space == "param" and name not in self.frame else None

    def get_pieces(self, variable: syntax.Variable) -> list[Value]:
        types = piece_types(variable)
        return [self.cursor.get(f"{self.prefix}{variable.name}+{index}", type) for index, type in enumerate(types)]

    def set_pieces(self, variable: syntax.Variable, pieces: list[Value]) -> None:
        for index, (type, piece) in enumerate(zip(piece_types(variable), pieces, strict=False)):
            self.cursor.set(f"{self.prefix}{variable.name}+{index}", ops.resize(piece, type))

    def _piece_at(self, op: Operation, variable: syntax.Variable, offset: int) -> tuple[str, str, int]:
        """The name and type of the piece that holds a byte, and the byte's first bit in it."""
        types = piece_types(variable)
        if not 0 <= offset < align(variable.size, 4):
            raise op.invalid(f"offset {offset} is outside {variable.name}")
        index, shift = divmod(8 * offset, BITS[types[0]])
        return f"{self.prefix}{variable.name}+{index}", types[0], shift

    def read_parameter(self, op: Operation, variable: syntax.Variable, offset: int, type: str) -> Value:
        name, piece_type, shift = self._piece_at(op, variable, offset)
        if BITS[type] > BITS[piece_type]:
            words = [self.read_parameter(op, variable, offset + at, "i32") for at in range(0, BITS[type] // 8, 4)]
            return ops.bitcast(ops.pack(words), type)
        return ops.resize(ops.lshr(self.cursor.get(name, piece_type), shift), type)

    def write_parameter(self, op: Operation, variable: syntax.Variable, offset: int, value: Value) -> None:
        name, piece_type, shift = self._piece_at(op, variable, offset)
        if value.bits > BITS[piece_type]:
            for index, word in enumerate(ops.unpack(value, "i32")):
                self.write_parameter(op, variable, offset + 4 * index, word)
            return
        piece = ops.shl(ops.resize(value, piece_type), shift)
        if value.bits < piece.bits:
            piece = ops.or_(piece, ops.and_(self.cursor.get(name, piece_type), ~(((1 << value.bits) - 1) << shift)))
        self.cursor.set(name, piece)
