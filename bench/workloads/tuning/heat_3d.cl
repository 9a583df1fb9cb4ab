// intel: CL_CONFIG_CPU_VECTORIZER_MODE=8
__kernel void heat_3d(__global const float* in, __global float* out, int nx, int ny, int nz, float alpha)
{
    long x = get_global_id(0);
    long y = get_global_id(1);
    long z = get_global_id(2);
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1 || z < 1 || z >= nz - 1)
        return;
    long i = (z * ny + y) * nx + x;
    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - nx * ny] + in[i + nx * ny];
    out[i] = in[i] + alpha * (around - 6.0f * in[i]);
}
