"""The kernels of every CUDA course."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from case import Array, Case, Cases, Expected, Launch, Size, blocks, f32, i32, integers, pick, uniform

CASES = Cases()


@CASES.add
def saxpy(size: Size) -> Case:
    n, repeats = pick(size, 1 << 16, 1 << 24), 4
    x, y = uniform(1, n), uniform(2, n)
    launch = Launch("saxpy", (blocks(n, 256),), (256,), (i32(n), f32(0.3), "x", "y"))
    return Case({"x": x, "y": y}, [launch] * repeats, [Expected("y", y + f32(0.3 * repeats) * x, atol=1e-5)])


@CASES.add
def stencil(size: Size) -> Case:
    n, steps, alpha = pick(size, 256, 2048), 16, f32(0.2)
    start = uniform(1, (n, n))
    grid, scalars = (n // 16, n // 16), (i32(n), i32(n), alpha)
    launches = [Launch("stencil", grid, (16, 16), (*pair, *scalars)) for pair in (("a", "b"), ("b", "a"))]
    u = start.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1] - 4 * u[1:-1, 1:-1])
    return Case({"a": start, "b": start.copy()}, launches * (steps // 2), [Expected("a", u, atol=1e-5)])


@CASES.add
def laplacian(size: Size) -> Case:
    width, height = pick(size, 320, 7680), pick(size, 240, 4320)
    image = integers(1, (height, width), 0, 256, np.uint8)
    wide = image.astype(np.int16)
    rows = wide[:-2] + wide[1:-1] + wide[2:]
    edges = np.zeros_like(image)
    edges[1:-1, 1:-1] = np.clip(9 * wide[1:-1, 1:-1] - rows[:, :-2] - rows[:, 1:-1] - rows[:, 2:], 0, 255)
    launch = Launch("laplacian", (width // 16, height // 16), (16, 16), ("in", "out", i32(width), i32(height)))
    return Case({"in": image, "out": np.zeros_like(image)}, [launch] * 2, [Expected("out", edges)])


def matmul(kernel: str, n: int) -> Case:
    a, b = uniform(1, (n, n)), uniform(2, (n, n))
    launch = Launch(kernel, (n // 16, n // 16), (16, 16), ("a", "b", "c", i32(n)))
    return Case({"a": a, "b": b, "c": np.zeros_like(a)}, [launch], [Expected("c", a @ b, atol=1e-3)])


@CASES.add
def matmul_naive(size: Size) -> Case:
    return matmul("matmul_naive", pick(size, 96, 768))


@CASES.add
def matmul_tiled(size: Size) -> Case:
    return matmul("matmul_tiled", pick(size, 96, 1024))


@CASES.add
def reduce_tree(size: Size) -> Case:
    n = pick(size, 1 << 16, 1 << 25)
    buffers = {"level0": uniform(1, n, 0.0, 1.0)}
    launches: list[Launch] = []
    while n > 1:
        source, target = f"level{len(launches)}", f"level{len(launches) + 1}"
        launches.append(Launch("reduce_tree", (blocks(n, 256),), (256,), (source, target, i32(n))))
        n = blocks(n, 256)
        buffers[target] = np.zeros(n, f32)
    sums = buffers["level0"].reshape(-1, 256).sum(axis=1, dtype=np.float64)
    expected = [Expected("level1", sums, rtol=1e-5), Expected(target, sums.sum(keepdims=True), rtol=1e-5)]
    return Case(buffers, launches, expected)


@CASES.add
def scan_block(size: Size) -> Case:
    count = pick(size, 256, 1 << 15)
    values = integers(1, (count, 256), -1000, 1000)
    sums = values.cumsum(axis=1, dtype=i32)
    return Case(
        {"in": values, "out": np.zeros_like(values), "totals": np.zeros(count, i32)},
        [Launch("scan_block", (count,), (256,), ("in", "out", "totals", i32(values.size)))] * 4,
        [Expected("out", sums), Expected("totals", sums[:, -1])],
    )


@CASES.add
def transpose_tiled(size: Size) -> Case:
    width, height = pick(size, 320, 4800), pick(size, 192, 3200)
    matrix = uniform(1, (height, width))
    return Case(
        {"in": matrix, "out": np.zeros((width, height), f32)},
        [Launch("transpose_tiled", (width // 32, height // 32), (32, 8), ("in", "out", i32(width), i32(height)))] * 2,
        [Expected("out", matrix.T.copy())],
    )


@CASES.add
def histogram(size: Size) -> Case:
    n, repeats = pick(size, 100_000, 16_000_000), 4
    data = integers(1, n, 0, 256, np.uint8)
    return Case(
        {"data": data, "counts": np.zeros(256, np.uint32)},
        [Launch("histogram", (blocks(n, 256 * 64),), (256,), ("data", "counts", i32(n)))] * repeats,
        [Expected("counts", repeats * np.bincount(data, minlength=256))],
    )


@CASES.add
def nbody(size: Size) -> Case:
    n, softening, step = pick(size, 512, 12288), 0.01, 97
    bodies = uniform(1, (n, 4))
    bodies[:, 3] = uniform(2, n, 0.5 / n, 1.5 / n)
    apart = bodies[None, :, :3].astype(np.float64) - bodies[::step, None, :3]
    pull = bodies[:, 3] * ((apart**2).sum(axis=2) + softening) ** -1.5
    accelerations = np.pad((apart * pull[:, :, None]).sum(axis=1), ((0, 0), (0, 1)))
    return Case(
        {"bodies": bodies, "accelerations": np.zeros_like(bodies)},
        [Launch("nbody", (n // 256,), (256,), ("bodies", "accelerations", i32(n), f32(softening)))],
        [Expected("accelerations", accelerations, atol=2e-5, step=step)],
    )


@CASES.add
def mandelbrot(size: Size) -> Case:
    width, height, limit, step = pick(size, 192, 1920), pick(size, 128, 1280), 256, 37
    left, top, pitch = f32(-2.1), f32(-1.0), f32(3.0 / width)
    c = left + np.arange(width) * pitch + 1j * (top + np.arange(0, height, step)[:, None] * pitch)
    z, counts, inside = np.zeros_like(c), np.zeros(c.shape, i32), np.ones(c.shape, bool)
    for _ in range(limit):
        counts += inside
        z = np.where(inside, z * z + c, 0)
        inside &= z.real**2 + z.imag**2 <= 4
    args = ("counts", i32(width), i32(height), left, top, pitch, i32(limit))
    return Case(
        {"counts": np.zeros((height, width), i32)},
        [Launch("mandelbrot", (width // 16, height // 16), (16, 16), args)],
        [Expected("counts", counts, step=step, outliers=0.01)],
    )


def normal_cdf(d: Array) -> Array:
    t = 1 / (1 + 0.2316419 * np.abs(d))
    series = np.polyval([1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153, 0], t)
    tail = 0.39894228 * np.exp(-0.5 * d * d) * series
    return np.where(d > 0, 1 - tail, tail)


@CASES.add
def black_scholes(size: Size) -> Case:
    n, rate, volatility, step = pick(size, 50_000, 10_000_000), 0.02, 0.3, 7
    inputs = {"spot": uniform(1, n, 5, 30), "strike": uniform(2, n, 5, 60), "years": uniform(3, n, 0.25, 10)}
    s, k, t = (values[::step].astype(np.float64) for values in inputs.values())
    spread, discounted = volatility * np.sqrt(t), k * np.exp(-rate * t)
    d1 = (np.log(s / k) + (rate + 0.5 * volatility**2) * t) / spread
    call = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    args = ("spot", "strike", "years", "call", "put", f32(rate), f32(volatility), i32(n))
    return Case(
        inputs | {"call": np.zeros(n, f32), "put": np.zeros(n, f32)},
        [Launch("black_scholes", (blocks(n, 128),), (128,), args)] * 2,
        [Expected("call", call, atol=1e-4, step=step), Expected("put", call - s + discounted, atol=1e-4, step=step)],
    )


@CASES.add
def spmv_csr(size: Size) -> Case:
    """Rows of 4 to 28 entries, scattered in a band about the diagonal."""
    rows = pick(size, 5_000, 1_000_000)
    lengths = integers(1, rows, 4, 29)
    row_start = np.concatenate(([0], lengths.cumsum())).astype(i32)
    entries = int(row_start[-1])
    columns = np.clip(np.arange(rows, dtype=i32).repeat(lengths) + integers(2, entries, -2000, 2000), 0, rows - 1)
    values, x = uniform(3, entries), uniform(4, rows)
    buffers = {"row_start": row_start, "columns": columns, "values": values, "x": x, "y": np.zeros(rows, f32)}
    return Case(
        buffers,
        [Launch("spmv_csr", (blocks(rows, 256),), (256,), (i32(rows), *buffers))] * 2,
        [Expected("y", np.add.reduceat(values * x[columns], row_start[:-1]), atol=1e-5)],
    )


@CASES.add
def bitonic_sort(size: Size) -> Case:
    count = pick(size, 16, 2048)
    keys = integers(1, (count, 512), -(1 << 31), 1 << 31)
    launch = Launch("bitonic_sort", (count,), (512,), ("keys",))
    return Case({"keys": keys}, [launch], [Expected("keys", np.sort(keys, axis=1))])


@CASES.add
def softmax_rows(size: Size) -> Case:
    rows, cols = pick(size, 64, 16384), 1024
    logits = uniform(1, (rows, cols), -8, 8)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return Case(
        {"in": logits, "out": np.zeros_like(logits)},
        [Launch("softmax_rows", (rows,), (128,), ("in", "out", i32(cols)))],
        [Expected("out", weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)],
    )


@CASES.add
def layernorm(size: Size) -> Case:
    rows, cols, epsilon = pick(size, 64, 16384), 1024, f32(1e-5)
    x, gain, bias = uniform(1, (rows, cols), -1, 3), uniform(2, cols, 0.5, 1.5), uniform(3, cols)
    normal = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)
    return Case(
        {"in": x, "gain": gain, "bias": bias, "out": np.zeros_like(x)},
        [Launch("layernorm", (rows,), (128,), ("in", "gain", "bias", "out", i32(cols), epsilon))],
        [Expected("out", normal * gain + bias, atol=2e-5)],
    )
