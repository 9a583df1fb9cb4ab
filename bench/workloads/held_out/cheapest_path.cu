// The cheapest way down a grid of costs: one small launch for each row.
extern "C" __global__ void cheapest_path(const int* costs, const int* above, int* here, int width, int row)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width)
        return;
    int best = above[x];
    if (x > 0)
        best = min(best, above[x - 1]);
    if (x < width - 1)
        best = min(best, above[x + 1]);
    here[x] = best + costs[row * width + x];
}
