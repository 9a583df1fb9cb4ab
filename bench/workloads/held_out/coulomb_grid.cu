// The potential of point charges (x, y, z, charge) on a plane. Each thread keeps eight points in registers.
#define POINTS 8

extern "C" __global__ void coulomb_grid(const float4* atoms, int count, float* potential, int width, float spacing)
{
    int x = blockIdx.x * blockDim.x * POINTS + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum[POINTS] = {0.0f};

    for (int k = 0; k < count; k++) {
        float4 atom = atoms[k];
        float dy = y * spacing - atom.y;
        float across = dy * dy + atom.z * atom.z;
#pragma unroll
        for (int p = 0; p < POINTS; p++) {
            float dx = (x + p * blockDim.x) * spacing - atom.x;
            sum[p] += atom.w * rsqrtf(dx * dx + across);
        }
    }
#pragma unroll
    for (int p = 0; p < POINTS; p++)
        potential[y * width + x + p * blockDim.x] = sum[p];
}
