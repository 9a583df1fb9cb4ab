"""Each shape, type and layout of the tensor core instructions, as a kernel with seeded operands."""

import re
from functools import partial
from itertools import product

import numpy as np

from matrix.kernels import BITS, BLOCKS, Kernel

MMA = """
    m16n8k8.f32.f16.f16.f32 m16n8k8.f16.f16.f16.f16 m16n8k16.f32.f16.f16.f32 m16n8k16.f16.f16.f16.f16
    m16n8k8.f32.bf16.bf16.f32 m16n8k16.f32.bf16.bf16.f32 m16n8k4.f32.tf32.tf32.f32 m16n8k8.f32.tf32.tf32.f32
    m16n8k16.f32.e4m3.e5m2.f32 m16n8k32.f32.e4m3.e4m3.f32 m16n8k32.f32.e5m2.e4m3.f32 m16n8k16.f16.e5m2.e5m2.f16
    m16n8k32.f16.e4m3.e5m2.f16
    m8n8k4.f64.f64.f64.f64 m8n8k4.rz.f64.f64.f64.f64 m16n8k4.rm.f64.f64.f64.f64 m16n8k8.f64.f64.f64.f64
    m16n8k16.rp.f64.f64.f64.f64
    m8n8k16.s32.s8.u8.s32 m16n8k16.satfinite.s32.u8.s8.s32 m16n8k32.s32.u8.u8.s32 m16n8k32.satfinite.s32.s8.s8.s32
    m8n8k32.satfinite.s32.s4.u4.s32 m16n8k32.s32.u4.s4.s32 m16n8k32.satfinite.s32.s4.s4.s32
    m16n8k64.satfinite.s32.s4.s4.s32
    m8n8k128.s32.b1.b1.s32.xor.popc m16n8k128.s32.b1.b1.s32.and.popc m16n8k256.s32.b1.b1.s32.xor.popc
"""
SPARSE_MMA = """
    m16n8k16.f32.f16.f16.f32 m16n8k32.f32.f16.f16.f32 m16n8k32.f16.f16.f16.f16 m16n8k32.f32.bf16.bf16.f32
    m16n8k8.f32.tf32.tf32.f32 m16n8k16.f32.tf32.tf32.f32 m16n8k64.f32.e4m3.e5m2.f32 m16n8k32.s32.s8.u8.s32
    m16n8k64.satfinite.s32.s8.s8.s32 m16n8k64.s32.u4.s4.s32 m16n8k128.satfinite.s32.s4.s4.s32
"""
WMMA = """
    m16n16k16:f16:f32:f32 m16n16k16:f16:f16:f16 m16n16k16:f16:f16:f32 m16n16k16:f16:f32:f16
    m32n8k16:f16:f32:f32 m32n8k16:f16:f16:f16 m8n32k16:f16:f32:f32 m8n32k16:f16:f16:f16
    m16n16k16:bf16:f32:f32 m32n8k16:bf16:f32:f32 m8n32k16:bf16:f32:f32 m16n16k8:tf32:f32:f32 m8n8k4:f64:f64:f64
    m16n16k16:s8:s32:s32 m32n8k16:u8:s32:s32 m8n32k16:s8:s32:s32 m8n8k32:s4:s32:s32 m8n8k128:b1:s32:s32
"""
# After the colon: where A is (registers, or shared memory), and which of A and B are transposed or negated.
WGMMA = """
    m64n8k16.f32.f16.f16:shared m64n40k16.f32.f16.f16:registers,negated m64n16k16.f16.f16.f16:shared,negated
    m64n96k16.f32.bf16.bf16:shared,transposed m64n24k16.f32.f16.f16:registers,transposed
    m64n16k8.f32.tf32.tf32:shared,negated m64n16k32.f32.e4m3.e4m3:registers m64n8k32.f32.e5m2.e4m3:shared,negated
    m64n8k32.f16.e4m3.e5m2:shared m64n24k32.satfinite.s32.s8.u8:shared m64n8k256.s32.b1.b1.and.popc:shared
    sp.m64n16k32.f32.f16.f16:shared sp.m64n16k32.f32.bf16.bf16:registers,transposed
    sp.m64n8k32.f32.f16.f16:shared,transposed sp.m64n8k16.f32.tf32.tf32:registers
    sp.m64n8k64.f32.e4m3.e4m3:shared sp.m64n8k64.s32.s8.s8:registers
"""


def shape_of(form):
    return tuple(map(int, re.search(r"m(\d+)n(\d+)k(\d+)", form).groups()))


def types_of(form):
    return [word for word in form.split(".") if word in BITS]


def registers(elements, type, threads=32):
    return elements * BITS[type] // threads // max(BITS[type], 32)


def metadata(kernel, type):
    """Each four bits name the two places, of four, that a sparse matrix keeps."""
    choices = [0b0100, 0b1110] if type == "tf32" else [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110]
    nibbles = kernel.rng.choice(choices, (BLOCKS, kernel.threads * 4, 2))
    return kernel.load(1, "b32", (nibbles[..., 0] | nibbles[..., 1] << 4).astype(np.uint8))[0]


def selectors(k, type):
    """A lane's metadata describes 16 units of each of two rows, and four lanes can offer theirs."""
    return range(4 * min(max(BITS[type], 8), 16) * 16 // (k * BITS[type]))


def mma(name, form, sparse=False):
    kernel, (m, n, k), (d, a, b, c) = Kernel(name), shape_of(form), types_of(form)
    shape, _, rest = form.partition(".")
    operands = [kernel.load(registers(m * k >> sparse, a), a), kernel.load(registers(k * n, b), b)]
    operands.append(kernel.load(registers(m * n, c), c, accumulator=True))
    kept = metadata(kernel, a) if sparse else None
    for extra in [(kept, selector) for selector in selectors(k, a)] if sparse else [()]:
        result = kernel.new(registers(m * n, d), d)
        opcode = "mma.sp::ordered_metadata" if sparse else "mma"
        kernel.run(f"{opcode}.sync.aligned.{shape}.row.col.{rest}", result, *operands, *extra)
        kernel.save(result)
    return kernel


def mma_in_quad_pairs(name, d, c):
    kernel = Kernel(name)
    operands = [kernel.load(2, "f16"), kernel.load(2, "f16"), kernel.load(registers(256, c), c, accumulator=True)]
    for layouts in product(("row", "col"), repeat=2):
        result = kernel.new(registers(256, d), d)
        kernel.run(f"mma.sync.aligned.m8n8k4.{'.'.join(layouts)}.{d}.f16.f16.{c}", result, *operands)
        kernel.save(result)
    return kernel


def wmma(name, shape, type, d, c):
    kernel, (m, n, k), fragments = Kernel(name), shape_of(shape), {}
    for matrix, element, rows, columns in (("a", type, m, k), ("b", type, k, n), ("c", c, m, n)):
        count = 8 if element == "f16" and matrix != "c" else registers(rows * columns, element)
        for layout in ("row", "col") if BITS[element] >= 8 else ("row" if matrix == "a" else "col",):
            lines, length = (rows, columns) if layout == "row" else (columns, rows)
            padded = layout == "col"
            stride = length + padded * 256 // BITS[element]
            start = kernel.place(kernel.noise(element, lines * stride * BITS[element] // 8, matrix == "c"))
            fragments[matrix, layout] = fragment = kernel.new(count, element)
            opcode = f"wmma.load.{matrix}.sync.aligned.{layout}.{shape}.global.{element}"
            kernel.run(opcode, fragment, f"[%in+{start}]", *[stride] * padded)
            kernel.save(fragment)
    types = f"{d}.{c}" if type == "f16" else f"{d}.{type}.{type}.{c}" + ".satfinite" * (type in ("s8", "s4"))
    for layout, other in (("row", "col"), ("col", "row"))[: 1 + (BITS[type] >= 8)]:
        result = kernel.new(registers(m * n, d), d)
        opcode = f"wmma.mma{'.xor.popc' * (type == 'b1')}.sync.aligned.{layout}.{other}.{shape}.{types}"
        kernel.run(opcode, result, fragments["a", layout], fragments["b", other], fragments["c", layout])
        kernel.save(result)
        start = kernel.reserve(32 * 32 * BITS[d] // 8)
        kernel.run(f"wmma.store.d.sync.aligned.{layout}.{shape}.{d}", f"[%out+{start}]", result, 32)
    return kernel


def descriptors(kernel, start):
    """Every swizzle, with offsets that differ, starts within a pattern, and in the last blocks a base offset."""
    block = np.arange(BLOCKS, dtype=np.uint64)
    swizzle = (block + block // 8) % 4
    span = np.array([16, 128, 64, 32], np.uint64)[swizzle]
    address = start + (block % 3 == 1) * (span // 2 & ~np.uint64(31)) + (block >= 20) * (block % 3 * 128 + 128)
    leading, stride = np.where(swizzle == 0, 256, 16 * span).astype(np.uint64), 8 * span
    base_offset = (block >= 16) * (block % 3 + 1)
    fields = address >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | base_offset << 49 | swizzle << 62
    (descriptor,) = kernel.load(1, "b64", np.repeat(fields[:, None], kernel.threads, axis=1))
    kernel.add("shr.u32 %i, %tile, 4", "cvt.u64.u32 %p, %i", f"add.u64 {descriptor}, {descriptor}, %p")
    return descriptor


def wgmma(name, form, options):
    kernel, (m, n, k), (d, a, b) = Kernel(name, 128), shape_of(form), types_of(form)
    sparse = form.startswith("sp.")
    kernel.fill_shared(np.concatenate([kernel.noise(a, 16384), kernel.noise(b, 16384)], axis=1))
    first = descriptors(kernel, 0) if "shared" in options else kernel.load(4, a)
    second, result = descriptors(kernel, 16384), kernel.load(registers(m * n, d, 128), d, accumulator=True)
    extra = [metadata(kernel, a), selectors(k, a)[-1]] if sparse else []
    extra.append("%q")
    if d != "s32":
        extra += [-1 if "negated" in options else 1, -1 if "negated" in options and "shared" in options else 1]
    if BITS[a] == 16:
        extra += [int("transposed" in options)] * (1 + ("shared" in options))
    kernel.add("rem.u32 %i, %b, 5", "setp.ne.u32 %q, %i, 4", "wgmma.fence.sync.aligned")
    kernel.run(
        f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.{form.removeprefix('sp.')}", result, first, second, *extra
    )
    kernel.add("wgmma.commit_group.sync.aligned", "wgmma.wait_group.sync.aligned 0")
    kernel.save(result)
    return kernel


def matrix_moves(name):
    kernel = Kernel(name, 64)
    kernel.fill_shared(kernel.noise("b16", 1024))
    rows = np.stack([kernel.rng.permutation(32) + 32 * warp for _ in range(BLOCKS) for warp in range(2)])
    (row,) = kernel.load(1, "b32", (16 * rows).astype(np.uint32).reshape(BLOCKS, 64))
    for count, transposed in product((1, 2, 4), ("", ".trans")):
        loaded, moved, given = kernel.new(count), kernel.new(4), kernel.load(count, "b16")
        # Lanes past the last row may hold any address.
        kernel.add("and.b32 %i, %t, 31", f"setp.lt.u32 %q, %i, {8 * count}", f"selp.b32 %j, {row}, 40000, %q")
        kernel.add("add.u32 %j, %j, %tile", "mad.lo.u32 %i, %t, 16, %tile")
        kernel.run(f"ldmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16", loaded, "[%j]")
        kernel.add("bar.sync 0")
        kernel.run(f"stmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16", "[%j]", given)
        kernel.add("bar.sync 0")
        kernel.run("ld.shared.v4.b32", moved, "[%i]")
        kernel.run("movmatrix.sync.aligned.m8n8.trans.b16", given[0], given[0])
        kernel.save([*loaded, *moved, given[0]])
    return kernel


def _cases():
    yield "ldmatrix", matrix_moves
    for form in MMA.split():
        yield f"mma.{form}", partial(mma, form=form)
    for form in SPARSE_MMA.split():
        yield f"mma.sp.{form}", partial(mma, form=form, sparse=True)
    for d, c in (("f16", "f16"), ("f32", "f16"), ("f32", "f32")):
        yield f"mma.m8n8k4.{d}.f16.f16.{c}", partial(mma_in_quad_pairs, d=d, c=c)
    for line in WMMA.split():
        shape, type, d, c = line.split(":")
        yield f"wmma.{shape}.{d}.{type}.{c}", partial(wmma, shape=shape, type=type, d=d, c=c)
    for line in WGMMA.split():
        form, options = line.split(":")
        yield f"wgmma.{line}", partial(wgmma, form=form, options=options)


CASES = {name: partial(make, name) for name, make in _cases()}
