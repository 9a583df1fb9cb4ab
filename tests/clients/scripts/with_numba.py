"""Numba's kernels, checked against NumPy. The last one overruns its array."""

import numpy as np
from numba import cuda, float32

import cudaemu

generator = np.random.default_rng(0)


@cuda.jit
def transpose(source, result):
    tile = cuda.shared.array((16, 17), float32)
    x, y = cuda.grid(2)
    tile[cuda.threadIdx.y, cuda.threadIdx.x] = source[y, x]
    cuda.syncthreads()
    row, column = cuda.blockIdx.x * 16 + cuda.threadIdx.y, cuda.blockIdx.y * 16 + cuda.threadIdx.x
    result[row, column] = tile[cuda.threadIdx.x, cuda.threadIdx.y]


matrix = generator.random((32, 48), np.float32)
transposed = cuda.device_array((48, 32), np.float32)
transpose[(3, 2), (16, 16)](cuda.to_device(matrix), transposed)
assert np.array_equal(transposed.copy_to_host(), matrix.T)
print("shared memory")


@cuda.jit
def shares_of_total(values, total, shares):
    i = cuda.grid(1)
    partial = values[i]
    for distance in (16, 8, 4, 2, 1):
        partial += cuda.shfl_down_sync(0xFFFFFFFF, partial, distance)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, partial)
    cuda.cg.this_grid().sync()
    shares[i] = values[i] / total[0]


values = generator.integers(1, 100, 64 * 20)
shares = cudaemu.device_array(values.shape)
shares_of_total[20, 64](cudaemu.to_device(values), cuda.to_device(np.zeros(1, np.int64)), shares)
assert np.array_equal(shares.copy_to_host(), values / values.sum())
print("shuffles, atomics and a grid barrier, on cudaemu's arrays")

cudaemu.compile("__global__ void negate(float* x) { x[threadIdx.x] *= -1; }")["negate"][1, 32](transposed)
assert np.array_equal(transposed.copy_to_host()[0], -matrix.T[0])
print("cudaemu's kernel on Numba's array")

source = cuda.CUSource('extern "C" __device__ int cube(int* result, int x) { *result = x * x * x; return 0; }')
cube = cuda.declare_device("cube", "int32(int32)", link=source)


@cuda.jit
def cubes(array):
    array[cuda.threadIdx.x] = cube(cuda.threadIdx.x)


powers = cuda.device_array(10, np.int32)
cubes[1, 10](powers)
assert np.array_equal(powers.copy_to_host(), np.arange(10) ** 3)
print("a function in C++")


@cuda.jit
def overrun(array):
    array[cuda.grid(1)] = 1  # The bug.


overrun[1, 64](cuda.device_array(63))
cuda.synchronize()
