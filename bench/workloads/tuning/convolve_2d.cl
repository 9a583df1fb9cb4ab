// intel: DPCPP_CPU_SCHEDULE=static
__kernel void convolve_2d(__global const float* in, __global const float* weights, __global float* out, int width,
                          int height, int radius)
{
    long x = get_global_id(0);
    long y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float sum = 0.0f;
    for (int dy = -radius; dy <= radius; dy++) {
        long row = min(max((int)y + dy, 0), height - 1);
        for (int dx = -radius; dx <= radius; dx++) {
            long col = min(max((int)x + dx, 0), width - 1);
            sum += in[row * width + col] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
        }
    }
    out[y * width + x] = sum;
}
