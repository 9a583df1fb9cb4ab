"""How generated code reaches the engine: the fields of its Block, and its services."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from cudaemu.compiler.abi import STRUCTS
from cudaemu.compiler.llvm import Builder, Operand, Target, Unit, literal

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
        if key not in self._names:
            self._names[key] = name = f"@outline.{len(self._names)}"
            parameters = [Operand(f"%a{index}", arg.element, arg.lanes) for index, arg in enumerate(args)]
            attributes = f"noinline cold {common_attributes(self._unit.target)}"
            if self._preserving:  # LLVM would clear the upper halves of the registers that it has just restored.
                features = f"{self._unit.target.feature_text},-vzeroupper"
                attributes += f' "no_caller_saved_registers" "target-features"="{features}"'
            signature = f"internal void {name}({', '.join(map(str, (BLOCK, *parameters)))}) {attributes}"
            body = Builder(self._unit, signature)
            emit(body, *parameters)
            body.statement("ret void")
            body.finish()
        ir.statement(f"call void {self._names[key]}({', '.join(map(str, (BLOCK, *args)))})")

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
