// intel: CL_CONFIG_CPU_VECTORIZER_MODE=8
// intel: DPCPP_CPU_SCHEDULE=static
__kernel void cheapest_path(__global const int* costs, __global const int* above, __global int* here, int width,
                            int row)
{
    long x = get_global_id(0);
    if (x >= width)
        return;
    int best = above[x];
    if (x > 0)
        best = min(best, above[x - 1]);
    if (x < width - 1)
        best = min(best, above[x + 1]);
    here[x] = best + costs[row * width + x];
}
