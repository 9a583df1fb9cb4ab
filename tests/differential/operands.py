"""The operands: every pair of a type's edge values, then random values that favour ties, cancellation and limits."""

from functools import cache

import numpy as np

from cudaemu.compiler.instructions.operation import STORAGE
from cudaemu.compiler.ssa import BITS

COUNT = 1 << 14
POSITIONS = 4  # An instruction has this many sources at most.
EDGES = 32
FLOAT_FIELDS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
KINDS = ("pred", "b16", "b32", "b64", *FLOAT_FIELDS, "f16x2", "bf16x2")


def kind_of(type):
    if type in KINDS:
        return type
    return f"b{max(BITS[STORAGE[type]], 16)}"


class _Random:
    """SplitMix64, so that no library's version can change the operands."""

    def __init__(self, seed):
        self.used = seed << 32

    def bits(self):
        self.used += COUNT
        x = np.arange(self.used, self.used + COUNT, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
        return x ^ x >> 31

    def below(self, limit):
        return self.bits() % limit

    def one_of(self, *choices):
        return np.choose(self.below(len(choices)).astype(int), [np.asarray(each, np.uint64) for each in choices])

    def sparse(self, width):
        """A few random bits on top, then all zeros or all ones, give or take one: what rounding finds hard."""
        tail = (np.uint64(1) << self.below(width)) - 1
        value = self.one_of(self.bits() & ~tail, self.bits() | tail, (self.bits() & ~tail) + 1, self.bits())
        return value & ((1 << width) - 1)


def _integers(width, random):
    top = 1 << (width - 1)
    edges = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256, 0x7FFF, 0x8000, 0xFFFF, 0x800000]
    edges += [0x80000000, top - 1, top, top + 1, -1, -2, -32, -128, -129, -0x8001]
    short = random.sparse(width) >> random.below(width)
    values = random.one_of(random.below(70), short, -short, random.bits(), random.bits())
    return [edge % (2 * top) for edge in edges], values & (2 * top - 1)


def _floats(kind, random):
    exponent_bits, fraction_bits = FLOAT_FIELDS[kind]
    unit, bias = 1 << fraction_bits, (1 << (exponent_bits - 1)) - 1
    one, infinity, sign = bias * unit, (2 * bias + 1) * unit, unit << exponent_bits
    both = [
        0,
        1,
        unit - 1,
        unit,
        one - unit,
        one - 1,
        one,
        one + unit // 2,
        one + unit * 5 // 4,
        infinity - 1,
        infinity,
    ]
    edges = [*both, *(sign | edge for edge in both), unit + 1, one + 1, one + unit, one + 2 * unit, infinity - unit]
    edges += [one + 15 * unit, infinity + unit // 2, infinity + 1, 2 * sign - 9, sign - 9]
    # Around the limits of the narrower floats and of the integers.
    limits = (-149, -133, -126, -63, -24, -14, -9, -6, 7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127)
    near_limit = random.one_of(*(min(max(bias + limit - 2, 0), 2 * bias - 3) for limit in limits)) + random.below(4)
    moderate = bias - 4 + random.below(12)
    exponents = random.one_of(moderate, moderate, near_limit, near_limit, random.below(2 * bias + 2), random.below(3))
    return edges, random.below(2) * sign + exponents * unit + random.sparse(fraction_bits)


def as_float64(bits, kind):
    if kind == "bf16":
        bits, kind = bits << 16, "f32"
    size = int(kind[1:]) // 8
    with np.errstate(invalid="ignore"):
        return bits.astype(f"u{size}").view(f"f{size}").astype(np.float64)


def _negated_product(a, b, kind):
    with np.errstate(all="ignore"):
        product = np.nan_to_num(-as_float64(a, kind) * as_float64(b, kind))
        if kind == "bf16":
            return product.astype("f4").view("u4").astype(np.uint64) >> 16
        size = int(kind[1:]) // 8
        return product.astype(f"f{size}").view(f"u{size}").astype(np.uint64)


@cache
def operands(kind):
    """The bits of each source, as `[position, thread]`."""
    random = _Random(KINDS.index(kind))
    if kind == "pred":
        return np.array([random.below(2) for _ in range(POSITIONS)])
    if kind.endswith("x2"):
        halves = operands(kind[:-2])
        return halves | np.roll(halves, COUNT // 2 + 1, axis=1) << 16
    thread, columns = np.arange(EDGES * EDGES), []
    for picks in (thread % EDGES, thread // EDGES, *(random.below(EDGES)[thread] for _ in range(POSITIONS - 2))):
        edges, values = _floats(kind, random) if kind in FLOAT_FIELDS else _integers(int(kind[1:]), random)
        if kind in FLOAT_FIELDS and len(columns) == 1:
            values = random.one_of(values, values, values, columns[0] ^ random.below(4))
        if kind in FLOAT_FIELDS and len(columns) == 2:
            values = random.one_of(values, values, _negated_product(*columns, kind))
        values[thread] = np.array(edges, np.uint64)[picks]
        columns.append(values)
    return np.array(columns)


def table():
    """What every kernel reads: `[kind, position, thread]`."""
    return np.array([operands(kind) for kind in KINDS])
