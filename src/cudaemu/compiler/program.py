"""A module as the runtime hands it over: its pieces of device code, and the GPU that it is loaded for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaemu.binary.errors import InvalidImage
from cudaemu.binary.image import extract
from cudaemu.ptx.errors import InvalidPtx, UndefinedSymbol, UnsupportedPtx
from cudaemu.ptx.linker import link
from cudaemu.ptx.parser import parse
from cudaemu.ptx.scanner import quote
from cudaemu.ptx.syntax import Address, Function, Instruction, Module, Symbol
from cudaemu.ptx.targets import runs_on
from cudaemu.ptx.vocabulary import LATEST_KNOWN_VERSION

# What a GPU's driver or NVIDIA's device runtime may define. One that cudaemu lacks fails the launch that calls it.
_SYSTEM_FUNCTIONS = ("vprintf", "malloc", "free")
_SYSTEM_PREFIXES = ("__assert", "__cuda", "__cxa_", "__nv_", "__profile", "cuda")


class Program:
    def __init__(self, pieces: Sequence[bytes], capability: int, relocatable: bool, checked: bool) -> None:
        self.capability = capability
        self._checked = checked
        self._units = [unit for piece in pieces for unit in extract(piece, capability)]
        if not self._units:
            raise InvalidImage("there is no device code in it")
        self.texts = [unit.text for unit in self._units]
        self.options = tuple(unit.options for unit in self._units)
        self.relocatable = relocatable or len(self.texts) > 1
        self._files = [parse(text) for text in self.texts]
        self.module = link(self._files + _device_runtime(self._files))

    def verify(self) -> None:
        """Raises InvalidPtx for what a GPU's driver would refuse to load."""
        for unit, file in zip(self._units, self._files, strict=True):
            if not runs_on(file.target, self.capability):
                raise InvalidPtx(f"PTX for {file.target} cannot run on the emulated GPU, which is sm_{self.capability}")
            if self._checked or unit.assembled:
                continue
            if file.version <= LATEST_KNOWN_VERSION:
                from cudaemu.toolchain.syntax_check import check_syntax

                check_syntax(unit.text, file.target, self.capability)
            else:
                for function in file.functions.values():
                    _instructions(function)
        self._verify_definitions()

    def _verify_definitions(self) -> None:
        module = self.module
        undefined = {v.name for v in module.variables.values() if v.linkage == "extern" and v.space != "shared"}
        undefined.update(
            name
            for name, function in module.functions.items()
            if not (function.parse_body or name in _SYSTEM_FUNCTIONS or name.startswith(_SYSTEM_PREFIXES))
        )
        for name, line in self._uses() if undefined else ():
            if name in undefined:
                hint = "" if self.relocatable else ": code in another file needs -rdc=true"
                raise UndefinedSymbol(f"{quote(name)} is used but not defined{hint}", line)

    def _uses(self) -> Iterator[tuple[str, int]]:
        for variable in self.module.variables.values():
            yield from ((relocation.symbol.name, 0) for relocation in variable.relocations)
        for function in self.module.functions.values():
            for instruction in _instructions(function):
                named = (operand.base if isinstance(operand, Address) else operand for operand in instruction.operands)
                yield from ((operand.name, instruction.line) for operand in named if isinstance(operand, Symbol))


def _device_runtime(files: Sequence[Module]) -> list[Module]:
    if not any(name.startswith("cudaCG") for file in files for name in file.functions):
        return []
    return [parse(Path(__file__).with_name("device_runtime.ptx").read_text())]


def _instructions(function: Function) -> list[Instruction]:
    try:
        body = function.body
    except UnsupportedPtx:
        return []  # It is reported when a kernel that needs it is launched.
    return [statement for statement in body.statements if isinstance(statement, Instruction)] if body else []
