"""Chooses a kernel's operation at run time, through the address of a __device__ function."""

import numpy as np

import cudaemu

module = cudaemu.compile("""
using Operation = float (*)(float, float);

__device__ float add(float a, float b) { return a + b; }
__device__ float larger(float a, float b) { return fmaxf(a, b); }

// Only device code can take these addresses, so variables hold them for the host.
__device__ Operation add_address = add;
__device__ Operation larger_address = larger;

__global__ void fold(Operation operation, float* values) {
    for (int half = blockDim.x; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] = operation(values[threadIdx.x], values[threadIdx.x + half]);
        __syncthreads();
    }
}
""")

print("functions with an address:", *module.function_table)
for symbol, expected in (("add_address", 8128), ("larger_address", 127)):
    operation = cudaemu.cudaMemcpyFromSymbol(module.symbol(symbol))
    values = np.arange(128, dtype=np.float32)
    module["fold"][1, 64](operation, values)
    print(f"{operation.name}: {values[0]}")
    assert values[0] == expected
