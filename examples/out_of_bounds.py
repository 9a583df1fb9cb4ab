"""A kernel without its `if (i < n)`. A GPU would let it write past the array; cudaemu names the line and the thread.

python examples/out_of_bounds.py
"""

import numpy as np

import cudaemu

SOURCE = """
__global__ void fill(float* values, float value) {
    values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
"""

values = cudaemu.device_array(1000, np.float32)
try:
    cudaemu.compile(SOURCE)["fill"][4, 256](values, 1.0)
    cudaemu.cudaDeviceSynchronize()
except cudaemu.CudaError as error:
    print(error)
else:
    raise SystemExit("the overrun went unnoticed")
