"""What the runtime needs to know of a module in order to load it. csrc/runtime/manifest.cpp reads it."""

from __future__ import annotations

from cudaemu.compiler import wire
from cudaemu.compiler.layout import parameter_offsets
from cudaemu.compiler.program import Program
from cudaemu.ptx.errors import InvalidPtx
from cudaemu.ptx.scanner import quote
from cudaemu.ptx.syntax import Function, Module, Variable
from cudaemu.ptx.targets import architecture

MAX_PARAMETER_SIZE = 32764


def manifest(program: Program) -> bytes:
    program.verify()
    module = program.module
    taken = set(module.address_taken)
    variables = [_variable(variable, module) for name, variable in module.variables.items() if name in module.symbols]
    functions = [_function(function, name in taken, program.capability) for name, function in module.functions.items()]
    return wire.encode((architecture(module.target), program.relocatable, variables, functions))


def _variable(variable: Variable, module: Module) -> wire.Value:
    relocations = [
        (r.offset, module.symbols[r.symbol.name], r.symbol.offset, r.size, r.first_byte) for r in variable.relocations
    ]
    layout = variable.size, variable.alignment, variable.space == "const", variable.managed
    return variable.name, variable.type, layout, variable.initial, relocations


def _function(function: Function, address_taken: bool, capability: int) -> wire.Value:
    parameters = function.parameters if function.is_kernel else ()
    offsets = parameter_offsets(parameters)
    if parameters and offsets[len(parameters) - 1] + parameters[-1].size > MAX_PARAMETER_SIZE:
        raise InvalidPtx(f"the parameters of {quote(function.name)} take more than {MAX_PARAMETER_SIZE} bytes")
    # A GPU aligns a parameter's position in the constant bank, where the first one lies this far in.
    start = 352 if capability < 90 else 528 if capability < 100 else 896
    on_gpu = [position - start for position in parameter_offsets(parameters, start)]
    return (
        function.name,
        (function.is_kernel, function.parse_body is not None, address_taken),
        [(offsets[index], parameter.size, on_gpu[index], parameter.type) for index, parameter in enumerate(parameters)],
        [(name, list(values)) for name, values in function.directives.items()],
    )
