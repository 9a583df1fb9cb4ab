// A square filter whose radius is an argument. The image's edges are repeated.
extern "C" __global__ void convolve_2d(const float* in, const float* weights, float* out, int width, int height,
                                       int radius)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++) {
        int row = min(max(y + dy, 0), height - 1);
        for (int dx = -radius; dx <= radius; dx++) {
            int col = min(max(x + dx, 0), width - 1);
            sum += in[row * width + col] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
        }
    }
    out[y * width + x] = sum;
}
