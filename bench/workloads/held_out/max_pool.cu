// 3x3 max pooling with stride 2 and padding 1. The grid's z is the channel.
extern "C" __global__ void max_pool(const float* in, float* out, int height, int width, int out_height, int out_width)
{
    int ox = blockIdx.x * blockDim.x + threadIdx.x;
    int oy = blockIdx.y * blockDim.y + threadIdx.y;
    int channel = blockIdx.z * blockDim.z + threadIdx.z;
    if (ox >= out_width || oy >= out_height)
        return;
    float best = -1e30f;
    for (int ky = 0; ky < 3; ky++) {
        for (int kx = 0; kx < 3; kx++) {
            int y = 2 * oy + ky - 1, x = 2 * ox + kx - 1;
            if (y >= 0 && y < height && x >= 0 && x < width)
                best = fmaxf(best, in[(channel * height + y) * width + x]);
        }
    }
    out[(channel * out_height + oy) * out_width + ox] = best;
}
