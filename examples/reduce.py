"""Sums an array with warp shuffles, shared memory and atomics, from a kernel template.

python examples/reduce.py
"""

import numpy as np

import cudaemu

SOURCE = """
template <class T>
__device__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
    return value;
}

template <class T>
__global__ void sum(const T* values, int n, T* total) {
    __shared__ T partial[32];
    T mine = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) mine += values[i];

    mine = warp_sum(mine);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x < 32) {
        mine = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : T(0));
        if (threadIdx.x == 0) atomicAdd(total, mine);
    }
}
"""

module = cudaemu.compile(SOURCE, names=["sum<int>", "sum<double>"])
for name, dtype in [("sum<int>", np.int32), ("sum<double>", np.float64)]:
    values = np.random.default_rng(0).integers(0, 100, 1_000_000).astype(dtype)
    total = np.zeros(1, dtype)
    module[name][64, 256](cudaemu.to_device(values), values.size, total)
    print(f"{name}: {total[0]}, and NumPy has {values.sum()}")
    assert total[0] == values.sum()
