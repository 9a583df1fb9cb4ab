"""Kernels of the same kinds as in tuning/. They show whether a gain is general, so never tune on them."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from case import Array, Case, Cases, Expected, Launch, Size, blocks, f32, i32, integers, pick, uniform

CASES = Cases()


@CASES.add
def max_pool(size: Size) -> Case:
    channels, side = pick(size, 8, 1400), pick(size, 57, 113)
    half = (side + 1) // 2
    planes = uniform(1, (channels, side, side))
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), constant_values=-np.inf)
    pooled = np.max([padded[:, y : y + side : 2, x : x + side : 2] for y in range(3) for x in range(3)], axis=0)
    args = ("in", "out", i32(side), i32(side), i32(half), i32(half))
    launch = Launch("max_pool", (blocks(half, 8), blocks(half, 8), channels // 4), (8, 8, 4), args)
    return Case({"in": planes, "out": np.zeros_like(pooled)}, [launch], [Expected("out", pooled)])


@CASES.add
def haversine(size: Size) -> Case:
    n, origin = pick(size, 20_011, 5_000_011), (np.float64(0.9), np.float64(-0.2))
    latitude, longitude = uniform(1, n, -1.5, 1.5).astype(np.float64), uniform(2, n, -3.1, 3.1).astype(np.float64)
    north, east = np.sin(0.5 * (latitude - origin[0])), np.sin(0.5 * (longitude - origin[1]))
    distance = 2 * 6371 * np.arcsin(np.sqrt(north**2 + np.cos(origin[0]) * np.cos(latitude) * east**2))
    buffers = {"latitude": latitude, "longitude": longitude, "distance": np.zeros(n)}
    launch = Launch("haversine", (pick(size, 20, 1056),), (256,), (*buffers, i32(n), *origin))
    return Case(buffers, [launch], [Expected("distance", distance, rtol=1e-9)])


@CASES.add
def text_search(size: Size) -> Case:
    n, pattern = pick(size, 60_001, 24_000_001), np.frombuffer(b"GATTACA", np.uint8).copy()
    text = np.frombuffer(b"ACGT", np.uint8)[integers(1, n, 0, 4, np.uint8)]
    starts = n - pattern.size + 1
    found = np.all([text[k : k + starts] == letter for k, letter in enumerate(pattern)], axis=0)
    args = ("text", i32(n), "pattern", i32(pattern.size), "found", "total")
    return Case(
        {"text": text, "pattern": pattern, "found": np.zeros(starts, np.uint8), "total": np.zeros(1, i32)},
        [Launch("text_search", (blocks(n, 1024),), (1024,), args)],
        [Expected("found", found), Expected("total", found.sum(keepdims=True))],
    )


@CASES.add
def coulomb_grid(size: Size) -> Case:
    width, count, step = pick(size, 128, 512), pick(size, 25, 900), 61
    spacing, atoms = f32(1 / width), uniform(1, (count, 4), 0.1, 1)
    x, y = np.arange(width)[:, None] * spacing, np.arange(0, width, step)[:, None, None] * spacing
    potential = (atoms[:, 3] / np.sqrt((x - atoms[:, 0]) ** 2 + (y - atoms[:, 1]) ** 2 + atoms[:, 2] ** 2)).sum(axis=2)
    args = ("atoms", i32(count), "potential", i32(width), spacing)
    return Case(
        {"atoms": atoms, "potential": np.zeros((width, width), f32)},
        [Launch("coulomb_grid", (width // 128, width // 8), (16, 8), args)],
        [Expected("potential", potential, rtol=1e-4, step=step)],
    )


@CASES.add
def kmeans_assign(size: Size) -> Case:
    n, k, features, step = pick(size, 5_003, 1_000_003), 12, 6, 7
    points, centres = uniform(1, (n, features)), uniform(2, (k, features))
    labels = ((points[::step, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    buffers = {"points": points, "centres": centres, "labels": np.zeros(n, i32)}
    launch = Launch("kmeans_assign", (blocks(n, 96),), (96,), (*buffers, i32(n), i32(k), i32(features)))
    return Case(buffers, [launch], [Expected("labels", labels, step=step, outliers=1e-4)])


@CASES.add
def ray_spheres(size: Size) -> Case:
    width, height, count, step = pick(size, 150, 1900), pick(size, 100, 1070), 60, 13
    spheres = uniform(1, (count, 7), 0, 1)
    spheres[:, 3] = uniform(2, count, 0.03, 0.15)
    x, y, z, radius = spheres[:, :4].T
    u, v = np.arange(width)[:, None] / width, np.arange(0, height, step)[:, None, None] / height
    rise = np.sqrt(np.maximum(radius**2 - (u - x) ** 2 - (v - y) ** 2, 0))
    nearest = np.where(rise > 0, z + rise, -np.inf).argmax(axis=2)
    shade = np.take_along_axis(rise / radius, nearest[..., None], axis=2)
    image = np.pad(np.floor(255 * spheres[nearest, 4:] * shade), ((0, 0), (0, 0), (0, 1)), constant_values=255)
    args = ("spheres", i32(count), "image", i32(width), i32(height))
    return Case(
        {"spheres": spheres, "image": np.zeros((height, width, 4), np.uint8)},
        [Launch("ray_spheres", (blocks(width, 16), blocks(height, 16)), (16, 16), args)],
        [Expected("image", image, atol=1, step=step, outliers=1e-3)],
    )


def scramble(z: Array) -> Array:
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


@CASES.add
def minhash(size: Size) -> Case:
    documents, hashes, step = pick(size, 24, 8000), 100, 11
    starts = np.concatenate(([0], integers(1, documents, 20, 300).cumsum())).astype(i32)
    tokens, seeds = integers(2, int(starts[-1]), 0, 1 << 32, np.uint32), integers(3, hashes, 0, 1 << 64, np.uint64)
    sampled = (tokens[starts[d] : starts[d + 1], None] for d in range(0, documents, step))
    signatures = np.array([(scramble(seeds + document) >> 32).min(axis=0) for document in sampled])
    buffers = {"tokens": tokens, "starts": starts, "seeds": seeds}
    buffers["signatures"] = np.zeros((documents, hashes), np.uint32)
    launch = Launch("minhash", (documents,), (hashes,), tuple(buffers))
    return Case(buffers, [launch], [Expected("signatures", signatures, step=step)])


@CASES.add
def count_triangles(size: Size) -> Case:
    """Most vertices have a few edges and some have a hundred, all to vertices nearby."""
    n, step = pick(size, 600, 60_000), 17
    owners = np.arange(n).repeat(np.minimum(4 / uniform(1, n, 1e-6, 1) ** 0.6, 150).astype(i32))
    edges = np.unique(owners * n + (owners + integers(2, owners.size, -100, 100)) % n)
    sources, targets = (part.astype(i32) for part in np.divmod(edges, n))
    edge_start = np.searchsorted(sources, np.arange(n + 1)).astype(i32)
    lists = [set(part.tolist()) for part in np.split(targets, edge_start[1:-1])]
    common = np.array([len(lists[u] & lists[v]) for u, v in zip(sources[::step], targets[::step], strict=True)])
    buffers = {"edge_start": edge_start, "sources": sources, "targets": targets, "common": np.zeros_like(sources)}
    launch = Launch("count_triangles", (blocks(edges.size, 64),), (64,), (*buffers, i32(edges.size)))
    return Case(buffers, [launch], [Expected("common", common, step=step)])


@CASES.add
def cheapest_path(size: Size) -> Case:
    width, rows = pick(size, 1_001, 20_001), pick(size, 50, 1000)
    costs, best = integers(1, (rows, width), 0, 10), np.zeros(width, i32)
    launches = []
    for row in range(rows):
        padded = np.pad(best, 1, mode="edge")
        best = np.minimum(np.minimum(padded[:-2], padded[2:]), best) + costs[row]
        pair = ("b", "a") if row % 2 else ("a", "b")
        launches.append(Launch("cheapest_path", (blocks(width, 256),), (256,), ("costs", *pair, i32(width), i32(row))))
    return Case({"costs": costs, "a": np.zeros_like(best), "b": np.zeros_like(best)}, launches, [Expected("a", best)])


@CASES.add
def game_of_life(size: Size) -> Case:
    width, height, generations = pick(size, 150, 1500), pick(size, 100, 1000), 4
    cells = start = integers(1, (height, width), 0, 2, np.uint8)
    for _ in range(generations):
        around = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)) - cells
        cells = ((around == 3) | (cells == 1) & (around == 2)).astype(np.uint8)
    grid, scalars = (blocks(width, 32), blocks(height, 6)), (i32(width), i32(height))
    launches = [Launch("game_of_life", grid, (32, 6), (*pair, *scalars)) for pair in (("a", "b"), ("b", "a"))]
    return Case({"a": start, "b": np.zeros_like(start)}, launches * (generations // 2), [Expected("a", cells)])
