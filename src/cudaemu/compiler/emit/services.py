"""How generated code reaches the engine: the fields of its Block, and its services."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from cudaemu.compiler.abi import STRUCTS
from cudaemu.compiler.layout import align
from cudaemu.compiler.llvm import Builder, Operand, Target, Unit, literal
from cudaemu.compiler.ssa import BITS

BLOCK = Operand("%block", "ptr")


def common_attributes(target: Target) -> str:
    """Functions must agree on these to agree on how vectors are passed."""
    return f'uwtable "prefer-vector-width"="{target.vector_bits}" "min-legal-vector-width"="512"'


def field_at(ir: Builder, pointer: Operand, struct: str, name: str) -> Operand:
    return ir.offset(pointer, STRUCTS[struct].fields[name].offset)


def field(ir: Builder, name: str) -> Operand:
    """The address of a field of the Block."""
    return field_at(ir, BLOCK, "Block", name)


def setting(ir: Builder, name: str) -> Operand:
    """A field of the Block that is constant while generated code runs."""
    return ir.load_invariant(field(ir, name), STRUCTS["Block"].fields[name].type)


def call_service(ir: Builder, name: str, result: str, *args: Operand) -> Operand:
    function = ir.load(field_at(ir, setting(ir, "services"), "Services", name), "ptr")
    call = f"call {result} {function.name}({', '.join(map(str, args))})"
    if result != "void":
        return ir.fresh(call, result)
    ir.statement(call)
    return function


def _size(operand: Operand) -> int:
    element = "i64" if operand.element == "ptr" else operand.element
    return (BITS.get(element) or int(element[1:])) * (operand.lanes or 1)


def _is_in_vector_registers(operand: Operand) -> bool:
    return operand.lanes > 0 and operand.element != "i1"


def _fill_registers(ir: Builder, arg: Operand) -> Operand:
    """Widen an argument to whole registers.

    A preserving function may overwrite its arguments. Given one in esi or ymm0, LLVM's caller takes rsi or zmm0 to
    survive all the same.
    """
    size = _size(arg)
    if _is_in_vector_registers(arg):
        lanes = arg.lanes * align(size, ir.target.vector_bits) // size
        return ir.shuffle(arg, [lane if lane < arg.lanes else -1 for lane in range(lanes)])
    return arg if arg.element == "ptr" else ir.resize(ir.bitcast(arg, f"i{size}"), f"i{align(size, 64)}")


def _restore(ir: Builder, parameter: Operand, like: Operand) -> Operand:
    if parameter.type == like.type:
        return parameter
    if _is_in_vector_registers(like):
        return ir.slice(parameter, 0, like.lanes)
    return ir.bitcast(ir.resize(parameter, f"i{_size(like)}"), like.element, like.lanes)


class Outlines:
    """Code that many sites need, as functions, since LLVM's time goes by the instruction.

    In optimised code they are rare paths. There they preserve every register, and so cost the common path nothing.
    """

    def __init__(self, unit: Unit, optimised: bool) -> None:
        self._unit = unit
        self._preserving = optimised and unit.target.is_x86
        self._names: dict[Hashable, str] = {}

    def call(self, ir: Builder, key: Hashable, args: Sequence[Operand], emit: Callable[..., None]) -> None:
        """Call the function for `key`, whose body is `emit(builder, *its arguments)`."""
        key = (key, *(arg.type for arg in args))
        passed = [_fill_registers(ir, arg) for arg in args] if self._preserving else args
        if key not in self._names:
            self._names[key] = name = f"@outline.{len(self._names)}"
            parameters = [Operand(f"%a{index}", arg.element, arg.lanes) for index, arg in enumerate(passed)]
            attributes = f"noinline cold {common_attributes(self._unit.target)}"
            if self._preserving:  # LLVM would clear the upper halves of the registers that it has just restored.
                features = f"{self._unit.target.feature_text},-vzeroupper"
                attributes += f' "no_caller_saved_registers" "target-features"="{features}"'
            signature = f"internal void {name}({', '.join(map(str, (BLOCK, *parameters)))}) {attributes}"
            body = Builder(self._unit, signature)
            emit(body, *map(partial(_restore, body), parameters, args))
            body.statement("ret void")
            body.finish()
        ir.statement(f"call void {self._names[key]}({', '.join(map(str, (BLOCK, *passed)))})")

    def service(self, ir: Builder, name: str, site: Operand | int) -> None:
        """Call one of the services that take a site."""
        number = literal("i32", site) if isinstance(site, int) else site

        def emit(body: Builder, number: Operand) -> None:
            if "avx" in body.target.features:
                body.call_void("llvm.x86.avx.vzeroupper")
            call_service(body, name, "void", BLOCK, number)

        if self._preserving and name != "fail":
            self.call(ir, name, [number], emit)
        else:
            call_service(ir, name, "void", BLOCK, number)
