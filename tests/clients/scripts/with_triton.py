"""Triton's kernels, checked against NumPy. The last one overruns its array."""

import numpy as np
import triton
import triton.language as tl

import cudaemu

generator = np.random.default_rng(0)


@triton.jit
def add(x, y, result, count, block: tl.constexpr):
    indices = tl.program_id(0) * block + tl.arange(0, block)
    inside = indices < count
    tl.store(result + indices, tl.load(x + indices, inside) + tl.load(y + indices, inside), inside)  # The bug.


x, y = generator.random((2, 1000), np.float32)
sums = cudaemu.device_array(1000, np.float32)
add[(4,)](cudaemu.to_device(x), cudaemu.to_device(y), sums, 1000, block=256)
assert np.array_equal(sums.copy_to_host(), x + y)
print("add")


@triton.jit
def softmax(rows, width, block: tl.constexpr):
    columns = tl.arange(0, block)
    row = rows + tl.program_id(0) * width + columns
    values = tl.load(row, columns < width, other=-float("inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(row, weights / tl.sum(weights), columns < width)


logits = generator.standard_normal((7, 300), np.float32)
rows = cudaemu.to_device(logits)
softmax[(7,)](rows, 300, block=512)
np.testing.assert_allclose(rows.copy_to_host(), np.exp(logits) / np.exp(logits).sum(1, keepdims=True), rtol=1e-5)
print("softmax")


@triton.jit
def matmul(a, b, c, size: tl.constexpr, tile: tl.constexpr, depth: tl.constexpr):
    rows = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    columns = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, depth):
        inner = start + tl.arange(0, depth)
        total += tl.dot(tl.load(a + rows * size + inner[None, :]), tl.load(b + inner[:, None] * size + columns))
    tl.store(c + rows * size + columns, total)


a, b = generator.integers(-4, 5, (2, 128, 128)).astype(np.float16)
for tile in (32, 64):  # On an H100, the first uses mma.sync and the second wgmma.
    product = cudaemu.device_array((128, 128), np.float32)
    matmul[(128 // tile, 128 // tile)](cudaemu.to_device(a), cudaemu.to_device(b), product, 128, tile, 32)
    assert np.array_equal(product.copy_to_host(), a.astype(np.float32) @ b.astype(np.float32))
print("matmul")

add[(4,)](sums, sums, sums, 1001, block=256)
cudaemu.cudaDeviceSynchronize()
