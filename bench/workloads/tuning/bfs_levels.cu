// One level of a breadth-first search, a thread to a vertex. Threads that race write the same value.
extern "C" __global__ void bfs_levels(const int* edge_start, const int* targets, int* levels, int n, int level)
{
    int v = blockIdx.x * blockDim.x + threadIdx.x;
    if (v < n && levels[v] == level) {
        for (int e = edge_start[v]; e < edge_start[v + 1]; e++) {
            int target = targets[e];
            if (levels[target] < 0)
                levels[target] = level + 1;
        }
    }
}
