__kernel void max_pool(__global const float* in, __global float* out, int height, int width, int out_height,
                       int out_width)
{
    long ox = get_global_id(0);
    long oy = get_global_id(1);
    long channel = get_global_id(2);
    if (ox >= out_width || oy >= out_height)
        return;
    float best = -1e30f;
    for (int ky = 0; ky < 3; ky++) {
        for (int kx = 0; kx < 3; kx++) {
            long y = 2 * oy + ky - 1, x = 2 * ox + kx - 1;
            if (y >= 0 && y < height && x >= 0 && x < width)
                best = fmax(best, in[(channel * height + y) * width + x]);
        }
    }
    out[(channel * out_height + oy) * out_width + ox] = best;
}
