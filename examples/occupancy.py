"""Picks a kernel's launch shape for several GPUs, and finds how many registers each could spare."""

import numpy as np

import cudaemu

SOURCE = """
__global__ void smooth(const float* in, float* out, int n) {
    __shared__ float tile[6000];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
    if (i < n) out[i] = (tile[threadIdx.x] + tile[threadIdx.x ^ 1]) / 2;
}
"""

for device in ("t4", "rtx4090", "h100"):
    cudaemu.use_device(device)
    smooth = cudaemu.compile(SOURCE)["smooth"]
    min_grid, block = cudaemu.cudaOccupancyMaxPotentialBlockSize(smooth)

    values, result = np.arange(5000, dtype=np.float32), np.empty(5000, np.float32)
    smooth[-(-values.size // block), block](values, result, values.size)
    assert result[2] == 2.5

    report = cudaemu.occupancy_report(smooth)
    registers = np.arange(1, 256)
    affordable = registers[report.what_if(num_regs=registers).blocks == report.blocks].max()
    small = cudaemu.occupancy_report(smooth, block_size=128)
    print(
        f"{device}: {min_grid} blocks of {block} threads reach {report.fraction:.0%} with up to {affordable} registers"
    )
    print(f"  blocks of 128 reach {small.fraction:.0%}, limited by {' and '.join(small.limiters)}")
