"""A kernel that reads its operands from one array, runs some instructions, and writes registers to another array."""

import hashlib
import zlib

import numpy as np

BLOCKS = 24
# Exponent and fraction bits.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 23), "f32": (8, 23), "f64": (11, 52), "e4m3": (4, 3)}
FLOATS["e5m2"] = (5, 2)
BITS = {name: 1 + sum(fields) for name, fields in FLOATS.items()}
BITS |= {"s32": 32, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1, "b16": 16}


def digest(kernel, results):
    if "f64" in kernel.name:  # Which of several NaNs a sum keeps is a known difference.
        results = np.where(np.isnan(doubles := results.view(np.float64)), np.nan, doubles)
    return hashlib.sha256(results.tobytes()).hexdigest()[:16]


def floats(rng, type, count, block, accumulator):
    """Blocks take turns at ordinary, spread, sparse, tiny, huge, cancelling, largest and special values."""
    exponent_bits, fraction_bits = FLOATS[type]
    top, kind = (1 << exponent_bits) - 1, block % 8
    one = top // 2
    far = one if accumulator else one // 2 if exponent_bits > 5 else one
    centre, spread = [(0, 2), (0, 7), (0, 12), (-far - 2, 5), (far - 3, 2), (0, 0), (0, 0), (0, 5)][kind]
    if block >= 16 and kind == 1:
        spread = one + 1
    exponent = np.clip(one + centre + rng.integers(-spread, spread + 1, count), 0, top - 1)
    fraction, sign = rng.integers(0, 1 << fraction_bits, count), rng.integers(0, 2, count)
    zero = rng.random(count) < (0.7 if kind == 2 else 0.3 if kind == 3 else 0)
    if kind == 5:
        fraction &= 1 << fraction_bits - 1
    if kind == 6:
        fraction[:], sign[:] = (1 << fraction_bits) - 1, block // 8 % 2
    if kind == 7:
        special = rng.random(count) < 0.03
        exponent[special], fraction[special] = top, rng.choice([0, 0, 0, (1 << fraction_bits) - 1], special.sum())
        zero = rng.random(count) < 0.1
    magnitude = np.where(zero, 0, exponent << fraction_bits | fraction).astype(np.uint64)
    return (magnitude | sign.astype(np.uint64) << np.uint64(BITS[type] - 1)).astype(f"u{BITS[type] // 8}")


class Kernel:
    def __init__(self, name, threads=32):
        self.name, self.threads = name, threads
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.lines, self.inputs, self.output_size, self.register_count = [], [], 0, 0

    def noise(self, type, size, accumulator=False):
        """`size` bytes of a type's values for each block."""
        if type in FLOATS:
            rows = [floats(self.rng, type, size * 8 // BITS[type], block, accumulator) for block in range(BLOCKS)]
            return np.stack(rows).view(np.uint8)
        words = self.rng.integers(0, 1 << 32, (BLOCKS, size // 4)).astype(np.uint32)
        if type == "s32":  # Near the ends of the range, where sums saturate.
            words[::2] = (words[::2] >> 16) + np.uint32(0x7FFF8000)
            words[::4] = (words[::4] & 255) + np.uint32(0x7FFFFF80)
        return words.view(np.uint8)

    def place(self, data):
        """Append to each block's input. Gives the offset from %in."""
        self.inputs.append(np.ascontiguousarray(data).view(np.uint8))
        return sum(earlier.shape[1] for earlier in self.inputs[:-1])

    def reserve(self, size):
        """Room in each block's output. Gives the offset from %out."""
        self.output_size += size
        return self.output_size - size

    def new(self, count, type=""):
        self.register_count += count
        stem = "%d" if type in ("f64", "b64") else "%f" if type == "f32" else "%r"
        return [f"{stem}{number}" for number in range(self.register_count - count, self.register_count)]

    def load(self, count, type, data=None, accumulator=False):
        registers = self.new(count, type)
        size = 8 if registers[0][1] == "d" else 4
        start = self.place(self.noise(type, count * size * self.threads, accumulator) if data is None else data)
        for index, register in enumerate(registers):
            self.add(f"ld.global.b{8 * size} {register}, [%in{size}+{start + index * size * self.threads}]")
        return registers

    def save(self, registers):
        for register in registers:
            size = 8 if register[1] == "d" else 4
            self.add(f"st.global.b{8 * size} [%out{size}+{self.reserve(size * self.threads)}], {register}")

    def fill_shared(self, data):
        """Copy to `tile`, whose address is then in %tile."""
        start, label = self.place(data), f"fill{len(self.lines)}"
        self.add(
            "shl.b32 %i, %t, 4",
            f"{label}: cvt.u64.u32 %p, %i",
            "add.u64 %p, %p, %in",
            f"ld.global.v4.b32 {{%w0, %w1, %w2, %w3}}, [%p+{start}]",
            "add.u32 %j, %i, %tile",
            "st.shared.v4.b32 [%j], {%w0, %w1, %w2, %w3}",
            f"add.u32 %i, %i, {16 * self.threads}",
            f"setp.lt.u32 %q, %i, {self.inputs[-1].shape[1]}",
            f"@%q bra {label}",
            "fence.proxy.async",
            "bar.sync 0",
        )

    def add(self, *lines):
        self.lines += lines

    def run(self, name, *operands):
        spelled = (f"{{{', '.join(item)}}}" if isinstance(item, list) else str(item) for item in operands)
        self.add(f"{name} {', '.join(spelled)}")

    def input(self):
        return np.concatenate(self.inputs, axis=1)

    def ptx(self):
        count, input_size = self.register_count, self.input().shape[1]
        start = [
            f".reg .b32 %r<{count}>, %w<4>, %t, %b, %i, %j, %tile",
            f".reg .f32 %f<{count}>",
            f".reg .b64 %d<{count}>, %p, %in, %in4, %in8, %out, %out4, %out8",
            ".reg .pred %q",
            ".shared .align 1024 .b8 tile[32768]",
            "mov.u32 %t, %tid.x",
            "mov.u32 %b, %ctaid.x",
            "mov.u32 %tile, tile",
        ]
        for name, size in (("in", input_size), ("out", self.output_size)):
            start += [f"ld.param.u64 %{name}, [{name}puts]", f"mad.wide.u32 %{name}, %b, {size}, %{name}"]
            start += [f"mad.wide.u32 %{name}{step}, %t, {step}, %{name}" for step in (4, 8)]
        body = "".join(f"  {line};\n" for line in (*start, *self.lines, "ret"))
        header = ".version 9.0\n.target sm_90a\n.address_size 64\n"
        return f"{header}.visible .entry run(.param .u64 inputs, .param .u64 outputs) {{\n{body}}}\n"
