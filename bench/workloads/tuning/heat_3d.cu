// One explicit step of the heat equation on a box whose sides are no multiple of the block's.
extern "C" __global__ void heat_3d(const float* in, float* out, int nx, int ny, int nz, float alpha)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1 || z < 1 || z >= nz - 1)
        return;
    int i = (z * ny + y) * nx + x;
    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - nx * ny] + in[i + nx * ny];
    out[i] = in[i] + alpha * (around - 6.0f * in[i]);
}
