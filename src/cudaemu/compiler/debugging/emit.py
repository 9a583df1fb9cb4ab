"""Emits the effects of debug code, and says of every instruction which line it is on."""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler.debugging.file_scope import FileScope
from cudaemu.compiler.debugging.metadata import Metadata
from cudaemu.compiler.debugging.pointers import distance_to_host
from cudaemu.compiler.debugging.source import Level, Position
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, varying
from cudaemu.compiler.emit.services import BLOCK, field, setting
from cudaemu.compiler.layout import instructions
from cudaemu.compiler.llvm import Builder, Operand, Unit
from cudaemu.compiler.ssa import Block, Value
from cudaemu.ptx import syntax

# The view is what gdb finds the running thread by: these four, then its local memory and its routine's frame.
_INDICES = {"threadIdx": "tid", "blockIdx": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}
_INDEX_SIZE, _LOCAL, _FRAME, _VIEW_SIZE = 12, 48, 56, 64
_NOTHING = 'call void asm sideeffect "nop", "~{memory}"()'


class DebugBuilder(Builder):
    """The kernel's entry point. gdb takes the kernel, and all that it calls, for functions inlined into it."""

    def __init__(self, unit: Unit, signature: str, module: syntax.Module, kernel: str) -> None:
        self.module, self.kernel = module, module.functions[kernel]
        files = (each.location.file for each in instructions(self.kernel) if each.location)
        self.metadata = Metadata(unit, next(files, kernel))
        self.location = self.metadata.location(None)
        super().__init__(unit, f'{signature} "frame-pointer"="all" !dbg {self.metadata.scheduler}')

    def statement(self, text: str) -> None:
        super().statement(f"{text}, !dbg {self.location}")

    def declare(self, storage: Operand, variable: str, expression: str) -> None:
        super().statement(f"#dbg_declare({storage}, {variable}, !DIExpression({expression}), {self.location})")

    def finish(self) -> None:
        super().finish()
        self.metadata.finish()


class Debugger:
    def __init__(self, gang: Gang, ir: DebugBuilder) -> None:
        self._gang = gang
        self._ir = ir
        self._view = ir.buffer("view", _VIEW_SIZE)
        self._position: Position | None = None
        self._at_end: dict[Block, Position | None] = {}
        self._declared: set[Level] = set()
        self.effects: dict[str, Callable[[Value], Lanes | None]] = {
            "line": self._line,
            "enter": self._enter_call,
            "back": lambda back: ir.statement(f"call void @cudaemu_back.{back.detail}()"),
            "spill": self._spill,
            "reload": self._reload,
            "host": self._host,
        }
        self._define_switch()
        self._define_landmark("cudaemu_thread_waits")
        self._define_landmark("cudaemu_thread_resumes")
        self._define_landmark("cudaemu_thread_calls", "ptr")

    def _define_landmark(self, name: str, parameters: str = "") -> None:
        """An empty function, where cudaemu/cli/gdb_extension.py sets a breakpoint to follow a thread."""
        self._ir.unit.definitions.append(
            f"define internal void @{name}({parameters}) uwtable {{ {_NOTHING} ret void }}"
        )

    def _define_switch(self) -> None:
        """A function that fills in the view for the gang whose turn it is."""
        view, lanes = Operand("%view", "ptr"), self._gang.lanes
        ir = Builder(self._ir.unit, f"internal void @cudaemu_switch({BLOCK}, {view}) uwtable")
        first = ir.resize(ir.binary("mul", ir.load(field(ir, "gang"), "i32"), lanes), "i64")
        for number, (name, axis) in enumerate((name, axis) for name in _INDICES.values() for axis in "xyz"):
            source = ir.offset(field(ir, f"{name}_{axis}"), first if name == "tid" else 0, "i32")
            ir.store(ir.offset(view, number, "i32"), ir.load(source, "i32"))
        start = ir.binary("mul", first, ir.resize(setting(ir, "local_size"), "i64"))
        ir.store(ir.offset(view, _LOCAL), ir.offset(setting(ir, "local"), start))
        self._point_at_globals(ir)
        ir.statement("ret void")
        ir.finish()

    def _point_at_globals(self, ir: Builder) -> None:
        module = self._ir.module
        for number, (variable, symbol) in enumerate(FileScope(module).as_globals()):
            pointer = Operand(f"@variable.{number}", "ptr")
            described = self._ir.metadata.global_behind_pointer(variable)
            ir.unit.definitions.append(f"{pointer.name} = internal global i64 0, !dbg {described}")
            address = ir.load(ir.offset(setting(ir, "symbols"), module.symbols[symbol], "i64"), "i64")
            ir.store(pointer, ir.binary("add", address, distance_to_host(module.variables[symbol])))

    # Control.

    def _move_to(self, position: Position | None) -> None:
        self._position = position
        self._ir.location = self._ir.metadata.location(position)

    def enter(self, block: Block) -> None:
        """What comes before a block's first line is on none, or gdb might put that line's breakpoints there."""
        self._at_end[self._gang.block] = self._position
        earlier = (self._at_end[source] for source in block.predecessors if source in self._at_end)
        position = next(earlier, None)
        self._move_to(position and position._replace(line=0))

    def leave(self) -> None:
        self._move_to(None)

    def begin_thread(self) -> None:
        self._ir.statement(f"call void @cudaemu_switch({BLOCK}, {self._view})")

    def wait(self) -> None:
        self._ir.statement("call void @cudaemu_thread_waits()")

    def resume(self) -> None:
        self.begin_thread()
        self._ir.statement("call void @cudaemu_thread_resumes()")

    # Effects.

    def _scalar(self, value: Value) -> Operand:
        return self._ir.extract(self._gang.vector(value), 0)

    def _in_local(self, address: Value) -> Operand:
        ir = self._ir
        return ir.offset(ir.load(ir.offset(self._view, _LOCAL), "ptr"), self._scalar(address))

    def _line(self, line: Value) -> None:
        """A basic block of its own keeps LLVM from mixing its instructions with those of the line before."""
        ir = self._ir
        if not line.detail.level.in_kernel_frame:
            ir.store(ir.offset(self._view, _FRAME), self._in_local(line.args[0]))
        ir.jump(label := ir.new_label("line"))
        ir.start(label, ir.checkpoint())
        self._declare(line.detail.level)
        self._move_to(line.detail)
        ir.statement(_NOTHING)

    def _declare(self, level: Level) -> None:
        if level in self._declared:
            return
        self._declared.add(level)
        if outer := level.parent or (level.call and level.call.level):
            self._declare(outer)
        ir, metadata = self._ir, self._ir.metadata
        self._move_to(Position(level, "", 0))
        base = _LOCAL if level.in_kernel_frame else _FRAME
        for number, (variable, offset, indirect) in enumerate(level.homes, 1):
            argument = number if variable.tag == "formal_parameter" else 0
            described = metadata.local(level, variable.get("name", ""), metadata.type(variable.get("type")), argument)
            path = f"DW_OP_plus_uconst, {base}, DW_OP_deref, DW_OP_plus_uconst, {offset}"
            ir.declare(self._view, described, path + ", DW_OP_deref" * indirect)
        for number, name in enumerate(() if level.parent else _INDICES):
            described = metadata.local(level, name, metadata.index_type)
            ir.declare(self._view, described, f"DW_OP_plus_uconst, {number * _INDEX_SIZE}")

    def _enter_call(self, call: Value) -> None:
        self._define_landmark(f"cudaemu_back.{call.detail}")
        self._ir.statement(f"call void @cudaemu_thread_calls(ptr @cudaemu_back.{call.detail})")

    def _spill(self, spill: Value) -> None:
        self._ir.store(self._in_local(spill.args[1]), self._scalar(spill.args[0]))

    def _reload(self, reload: Value) -> Lanes:
        ir = self._ir
        value = ir.load(self._in_local(reload.args[1]), "i8" if reload.type == "i1" else reload.type)
        return varying(ir.splat(ir.cast("trunc", value, reload.type), 1))

    def _host(self, host: Value) -> Lanes:
        ir = self._ir
        if host.detail == "local":
            pointer = ir.load(ir.offset(self._view, _LOCAL), "ptr")
        else:
            pointer = setting(ir, "parameters" if host.detail == "param" else host.detail)
        return varying(ir.splat(ir.cast("ptrtoint", pointer, "i64"), 1))
