"""Textures and surfaces. The runtime does the work, thread by thread; csrc/runtime/texture/ defines the requests."""

from __future__ import annotations

import enum

from cudaemu.compiler import ops
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import BITS, Value
from cudaemu.ptx import syntax

# The coordinates of each geometry, not counting the layer that comes before them in an array.
_DIMENSIONS = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 3, "acube": 3}
_TEXTURES, _SURFACES = "|".join(_DIMENSIONS), "1d|2d|3d|a1d|a2d"
_BOUNDARIES = ("trap", "clamp", "zero")
_REDUCTIONS = ("add", "min", "max", "and", "or")
_SURFACE_DATA_WORDS = 8


class _Form(enum.IntFlag):
    """The low two bits count the coordinates, and a gather's component lies above these."""

    layered = 1 << 2
    cube = 1 << 3
    integer_coordinates = 1 << 4
    has_offsets = 1 << 5
    has_level = 1 << 6
    has_gradients = 1 << 7
    gather = 1 << 8


def _word(value: int) -> Value:
    return constant("i32", int(value))


def _padded(words: list[Value], count: int = 3) -> list[Value]:
    return words + [_word(0)] * (count - len(words))


def _address(op: Operation, which: int) -> syntax.Address:
    address = op.operand(which)
    if not isinstance(address, syntax.Address):
        raise op.invalid("expected a texture or surface in brackets")
    if isinstance(address.base, syntax.Symbol):
        raise op.unsupported("texture and surface references; use objects")
    return address


def _vector(op: Operation, operand: int | syntax.Operand, types: list[str]) -> list[Value]:
    """The bits of the first elements of a vector, which may have one to spare."""
    items = op.items(operand)
    if len(items) < len(types):
        raise op.invalid(f"expected {len(types)} elements, not {len(items)}")
    return [ops.as_integer(op.read(item, type)) for item, type in zip(items, types, strict=False)]


def _place(op: Operation, which: int, type: str) -> tuple[Value, Value, list[Value]]:
    """The handle, layer and coordinates of `[handle, {coordinates}]`."""
    address, geometry = _address(op, which), op.choice(*_DIMENSIONS)
    if len(address.coordinates) > 1:
        raise op.unsupported("a separate sampler")
    if not address.coordinates:
        raise op.invalid("expected coordinates")
    layer = ["u32"] if geometry.startswith("a") else []
    words = _vector(op, address.coordinates[0], layer + [type] * _DIMENSIONS[geometry])
    return op.read(address.base, "u64"), words[0] if layer else _word(0), words[len(layer) :]


def _sample(op: Operation, form: int) -> None:
    result_type, coordinate_type = op.types
    handle, layer, coordinates = _place(op, 1, coordinate_type)
    geometry, count = op.choice(*_DIMENSIONS), len(coordinates)
    form |= count | _Form.layered * geometry.startswith("a") | _Form.cube * geometry.endswith("cube")
    form |= _Form.integer_coordinates * (coordinate_type == "s32")

    rest = list(op.operands[2:])
    level, gradients, offsets = _word(0), _padded([], 6), []
    if op.has("level"):
        form |= _Form.has_level
        level, rest = ops.as_integer(op.read(2, coordinate_type)), rest[1:]
    if op.has("grad"):
        form |= _Form.has_gradients
        gradients, rest = [word for which in (2, 3) for word in _padded(_vector(op, which, ["f32"] * count))], rest[2:]
    if rest and isinstance(rest[0], syntax.Group):
        form |= _Form.has_offsets
        offsets = _vector(op, rest.pop(0), ["s32"] * count)
    if rest:
        raise op.unsupported("depth comparison")

    request = [handle, _word(form), layer, *_padded(coordinates), *_padded(offsets), level, *gradients]
    texel = op.call_runtime("cudaemu_sample_texture", request, ["i32"] * 4)
    if result_type.startswith("f16"):
        texel = [ops.as_integer(ops.cast("fptrunc", ops.bitcast(word, "float"), "half")) for word in texel]
    if result_type == "f16x2":
        texel = [ops.pack(texel[:2]), ops.pack(texel[2:])]

    destination = op.operand(0)
    if isinstance(destination, syntax.Pair):  # Without sparse arrays, every texel is resident.
        op.write(constant("i1", 1), destination.second)
        destination = destination.first
    for item, value in zip(op.items(destination, len(texel)), texel, strict=True):
        op.write(ops.bitcast(value, STORAGE[result_type]), item)


@instruction(
    f"tex [base|level|grad] {_TEXTURES} v4 u32|s32|f16|f32 s32|f32",
    f"tex [base|level|grad] {_TEXTURES} v2 f16x2 s32|f32",
)
def sample_texture(op: Operation) -> None:
    _sample(op, 0)


@instruction("tld4 r|g|b|a 2d|a2d|cube|acube v4 u32|s32|f32 f32")
def gather_texels(op: Operation) -> None:
    _sample(op, _Form.gather | "rgba".index(op.choice(*"rgba")) * _Form.gather * 2)


@instruction("txq|suq width|height|depth b32")
def query_size(op: Operation) -> None:
    request = [op.read(_address(op, 1).base, "u64"), _word(op.opcode == "suq")]
    sizes = dict(
        zip(("width", "height", "depth"), op.call_runtime("cudaemu_query_texture", request, ["i32"] * 3), strict=True)
    )
    op.write(sizes[op.choice(*sizes)])


def _element_count(op: Operation) -> int:
    return {"v2": 2, "v4": 4, "": 1}[op.choice("v2", "v4")]


def _call_surface(op: Operation, call: str, which: int, data: list[Value], result_types: list[str]) -> list[Value]:
    handle, layer, coordinates = _place(op, which, "s32")
    x, y, z = _padded(coordinates)
    reduction = op.choice(*_REDUCTIONS)
    request = [
        handle,
        _word(_BOUNDARIES.index(op.choice(*_BOUNDARIES))),
        _word(_element_count(op) * BITS[STORAGE[op.type]] // 8),
        _word(op.has("p")),
        *(x, y, layer if op.choice("a1d", "a2d") else z),
        _word(_REDUCTIONS.index(reduction) if reduction else 0),
        _word(op.signed),
    ]
    # The data lies at a multiple of 8 bytes, so its elements are packed whatever their size.
    return op.call_runtime(
        call, request + data + _padded([], _SURFACE_DATA_WORDS - sum(v.bits for v in data) // 32), result_types
    )


@instruction(f"suld b {_SURFACES} [ca|cg|cs|cv] [v2|v4] b8|b16|b32|b64 trap|clamp|zero")
def load_surface(op: Operation) -> None:
    items = op.items(0, _element_count(op))
    values = _call_surface(op, "cudaemu_load_surface", 1, [], [STORAGE[op.type]] * len(items))
    for item, value in zip(items, values, strict=True):
        op.write(value, item)


@instruction(
    f"sust b {_SURFACES} [wb|cg|cs|wt] [v2|v4] b8|b16|b32|b64 trap|clamp|zero",
    "sust p 1d|2d|3d [v2|v4] b32 trap|clamp|zero",
)
def store_surface(op: Operation) -> None:
    _call_surface(op, "cudaemu_store_surface", 0, [op.read(item) for item in op.items(1, _element_count(op))], [])


@instruction(
    "sured b add|min|max|and|or 1d|2d|3d u32|u64|s32|s64|b32 trap|clamp|zero",
    "sured p add|min|max|and|or 1d|2d|3d b32|b64 trap|clamp|zero",
)
def reduce_surface(op: Operation) -> None:
    _call_surface(op, "cudaemu_reduce_surface", 0, [op.read(1)], [])
