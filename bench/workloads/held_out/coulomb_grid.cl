#define POINTS 8

__kernel void coulomb_grid(__global const float4* atoms, int count, __global float* potential, int width, float spacing)
{
    long x = get_group_id(0) * get_local_size(0) * POINTS + get_local_id(0);
    long y = get_global_id(1);
    float sum[POINTS] = {0.0f};

    for (int k = 0; k < count; k++) {
        float4 atom = atoms[k];
        float dy = (int)y * spacing - atom.y;
        float across = dy * dy + atom.z * atom.z;
#pragma unroll
        for (int p = 0; p < POINTS; p++) {
            float dx = (int)(x + p * get_local_size(0)) * spacing - atom.x;
            sum[p] += atom.w * rsqrt(dx * dx + across);
        }
    }
#pragma unroll
    for (int p = 0; p < POINTS; p++)
        potential[y * width + x + p * get_local_size(0)] = sum[p];
}
