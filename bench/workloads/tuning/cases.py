"""Less regular kernels, which cudaemu is tuned on."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from case import Array, Case, Cases, Expected, Launch, Size, blocks, f32, i32, integers, pick, uniform

CASES = Cases()


@CASES.add
def heat_3d(size: Size) -> Case:
    nx, ny, nz, steps, alpha = pick(size, 45, 203), pick(size, 37, 181), pick(size, 29, 150), 4, f32(0.1)
    start = uniform(1, (nz, ny, nx))
    grid, scalars = (blocks(nx, 32), blocks(ny, 4), blocks(nz, 2)), (i32(nx), i32(ny), i32(nz), alpha)
    launches = [Launch("heat_3d", grid, (32, 4, 2), (*pair, *scalars)) for pair in (("a", "b"), ("b", "a"))]
    u, inner = start.copy(), (slice(1, -1),) * 3
    for _ in range(steps):
        around = sum(np.roll(u, shift, axis) for shift in (-1, 1) for axis in range(3))
        u[inner] += (alpha * (around - 6 * u))[inner]
    return Case({"a": start, "b": start.copy()}, launches * (steps // 2), [Expected("a", u, atol=1e-5)])


@CASES.add
def lennard_jones(size: Size) -> Case:
    """Atoms near the points of a cubic lattice, each with 40 neighbours from the cells around it."""
    side, count, cutoff2 = pick(size, 13, 67), 40, 6.25
    n = side**3
    cells = np.indices((side,) * 3).reshape(3, n)
    positions = 1.1 * cells + uniform(1, (3, n), -0.1, 0.1)
    steps = np.delete(np.indices((5, 5, 5)).reshape(3, -1) - 2, 62, axis=1)  # Without (0, 0, 0).
    offsets = np.array([side * side, side, 1]) @ steps
    neighbours = ((np.arange(n) + offsets[np.sort(integers(2, (count, n), 0, 124), axis=0)]) % n).astype(i32)
    force = np.zeros((3, n))
    for row in neighbours:
        apart = positions - positions[:, row]
        r2 = (apart**2).sum(axis=0)
        inverse6 = 1 / (r2 * r2 * r2)
        force += apart * np.where(r2 < cutoff2, inverse6 * (48 * inverse6 - 24) / r2, 0)
    buffers = dict(zip("xyz", positions, strict=True)) | {"neighbours": neighbours, "force": np.zeros_like(force)}
    launch = Launch("lennard_jones", (blocks(n, 192),), (192,), (*buffers, i32(n), i32(count), np.float64(cutoff2)))
    return Case(buffers, [launch], [Expected("force", force, atol=1e-9)])


@CASES.add
def rgb_to_yuv(size: Size) -> Case:
    width, height = pick(size, 333, 4001), pick(size, 201, 2251)
    rgb = integers(1, (height, width, 3), 0, 256, np.uint8)
    r, g, b = (rgb[..., channel].astype(i32) for channel in range(3))
    rows = ((66, 129, 25, 16), (-38, -74, 112, 128), (112, -94, -18, 128))
    yuv = np.array([((kr * r + kg * g + kb * b + 128) >> 8) + bias for kr, kg, kb, bias in rows], np.uint8)
    grid = (blocks(width, 64), blocks(height, 4))
    launch = Launch("rgb_to_yuv", grid, (64, 4), ("rgb", "yuv", i32(width), i32(height)))
    return Case({"rgb": rgb, "yuv": np.zeros_like(yuv)}, [launch] * 4, [Expected("yuv", yuv)])


@CASES.add
def matmul_registers(size: Size) -> Case:
    n = pick(size, 128, 1088)
    a, b = uniform(1, (n, n)), uniform(2, (n, n))
    launch = Launch("matmul_registers", (n // 64, n // 64), (16, 16), ("a", "b", "c", i32(n)))
    return Case({"a": a, "b": b, "c": np.zeros_like(a)}, [launch], [Expected("c", a @ b, atol=1e-3)])


@CASES.add
def convolve_2d(size: Size) -> Case:
    width, height, radius = pick(size, 150, 1900), pick(size, 110, 1300), 2
    image, weights = uniform(1, (height, width)), uniform(2, (2 * radius + 1,) * 2)
    padded = np.pad(image, radius, mode="edge")
    filtered = sum(weight * padded[y : y + height, x : x + width] for (y, x), weight in np.ndenumerate(weights))
    buffers = {"in": image, "weights": weights, "out": np.zeros_like(image)}
    args = (*buffers, i32(width), i32(height), i32(radius))
    launch = Launch("convolve_2d", (blocks(width, 32), blocks(height, 8)), (32, 8), args)
    return Case(buffers, [launch], [Expected("out", filtered, atol=1e-4)])


@CASES.add
def particles(size: Size) -> Case:
    n, steps, dt, drag = pick(size, 10_007, 1_000_003), 6, f32(0.02), f32(0.1)
    start = uniform(1, (n, 7))
    start[:, 2] += 1
    start[:, 6] += 2
    end = start.copy()
    position, velocity, mass = end[:, :3], end[:, 3:6], end[:, 6]
    for _ in range(steps):
        velocity *= (1 - dt * drag * np.linalg.norm(velocity, axis=1) / mass)[:, None]
        velocity[:, 2] -= 9.81 * dt
        position += velocity * dt
        bounced = position[:, 2] < 0
        position[bounced, 2] *= -1
        velocity[bounced, 2] *= -0.5
    launch = Launch("particles", (blocks(n, 128),), (128,), ("all", i32(n), dt, drag))
    return Case({"all": start}, [launch] * steps, [Expected("all", end, atol=1e-5, outliers=1e-5)])


def scramble(keys: Array) -> Array:
    keys = (keys ^ (keys >> 16)) * np.uint32(0x85EBCA6B)
    keys = (keys ^ (keys >> 13)) * np.uint32(0xC2B2AE35)
    return keys ^ (keys >> 16)


@CASES.add
def hash_lookup(size: Size) -> Case:
    """The table is half full, and half of the queries are in it."""
    slots, n = pick(size, 1 << 12, 1 << 18), pick(size, 20_000, 3_000_000)
    keys, values = np.zeros(slots, np.uint32), np.zeros(slots, i32)
    waiting = np.arange(1, slots, 2, dtype=np.uint32)
    places = scramble(waiting) % slots
    while waiting.size:
        free = keys[places] == 0
        keys[places[free]] = waiting[free]
        lost = keys[places] != waiting
        waiting, places = waiting[lost], (places[lost] + 1) % slots
    values[:] = 3 * keys
    queries = integers(1, n, 1, slots, np.uint32)
    args = ("keys", "values", np.uint32(slots - 1), "queries", "answers", i32(n))
    return Case(
        {"keys": keys, "values": values, "queries": queries, "answers": np.zeros(n, i32)},
        [Launch("hash_lookup", (blocks(n, 512),), (512,), args)],
        [Expected("answers", np.where(queries % 2, 3 * queries.astype(i32), -1))],
    )


@CASES.add
def bfs_levels(size: Size) -> Case:
    """A random graph in which most vertices have a few edges, and some have hundreds."""
    n = pick(size, 5_000, 500_000)
    degrees = np.minimum(2 / uniform(1, n, 1e-6, 1) ** 0.7, 500).astype(i32)
    edge_start = np.concatenate(([0], degrees.cumsum())).astype(i32)
    targets = integers(2, int(edge_start[-1]), 0, n)
    start = np.full(n, -1, i32)
    start[0] = 0
    levels, depth = start.copy(), 0
    while (frontier := levels == depth).any():
        reached = targets[frontier.repeat(degrees)]
        depth += 1
        levels[reached[levels[reached] < 0]] = depth
    buffers = {"edge_start": edge_start, "targets": targets, "levels": start}
    launches = [Launch("bfs_levels", (blocks(n, 256),), (256,), (*buffers, i32(n), i32(k))) for k in range(depth)]
    return Case(buffers, launches, [Expected("levels", levels)])


@CASES.add
def eliminate(size: Size) -> Case:
    n = pick(size, 40, 600)
    matrix = uniform(1, (n, n)) + n * np.eye(n, dtype=f32)
    factors, launches = matrix.astype(np.float64), []
    for pivot in range(n - 1):
        rest, left, args = slice(pivot + 1, n), n - pivot - 1, ("a", i32(n), i32(pivot))
        factors[rest, pivot] /= factors[pivot, pivot]
        factors[rest, rest] -= np.outer(factors[rest, pivot], factors[pivot, rest])
        launches.append(Launch("multipliers", (blocks(left, 64),), (64,), args))
        launches.append(Launch("eliminate", (blocks(left, 16),) * 2, (16, 16), args))
    return Case({"a": matrix}, launches, [Expected("a", factors, rtol=1e-5, atol=1e-5)])


@CASES.add
def fft_shared(size: Size) -> Case:
    count = pick(size, 32, 9000)
    signals = uniform(1, (count, 512))
    spectra = np.fft.fft(signals.view(np.complex64)).view(f32)
    launch = Launch("fft_shared", (count,), (128,), ("in", "out"))
    return Case({"in": signals, "out": np.zeros_like(signals)}, [launch], [Expected("out", spectra, atol=1e-4)])
