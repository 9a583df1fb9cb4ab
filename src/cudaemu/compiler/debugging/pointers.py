"""Generic addresses that gdb can follow.

The usual ones for local, shared, param and const memory lie above every host address. Debug code makes host addresses
instead, which the engine takes too, and turns them back for the instructions that look at an address's space.
"""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.abi import CONSTANTS, SPACE_BASES, SPACE_SIZE
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.ssa import Value
from cudaemu.ptx import syntax


def takes_generic(op: Operation) -> bool:
    if op.opcode == "cvta":
        return op.has("to") and not op.has("global")
    return op.opcode == "isspacep" or (op.opcode in ("mapa", "getctarank") and not op.has("shared::cluster"))


def gives_generic(op: Operation) -> bool:
    if op.opcode == "cvta":
        return not (op.has("to") or op.has("global"))
    return op.opcode == "mapa" and not op.has("shared::cluster")


def host_base(op: Operation, space: str) -> Value:
    return constant("i64", CONSTANTS["ConstAlias"]) if space == "const" else op.effect("host", "i64", (), space)


def distance_to_host(variable: syntax.Variable) -> int:
    """From a global or constant variable's address to where gdb can read it."""
    return CONSTANTS["ConstAlias"] - SPACE_BASES["const"] if variable.space == "const" else 0


def convert(op: Operation, address: Value, parameter_size: int, to_host: bool) -> Value:
    """An address in none of the spaces, or in the wanted form already, stays as it is."""
    sizes: dict[str, Value | int] = {
        "local": ops.resize(ops.special("local_size"), "i64"),
        "shared": CONSTANTS["SharedPadding"],
        "param": parameter_size,
        "const": SPACE_SIZE - 1,
    }
    result = address
    for space, size in sizes.items():
        usual, host = constant("i64", SPACE_BASES[space]), host_base(op, space)
        offset = ops.sub(address, usual if to_host else host)
        result = ops.select(ops.icmp("ule", offset, size), ops.add(offset, host if to_host else usual), result)
    return result
