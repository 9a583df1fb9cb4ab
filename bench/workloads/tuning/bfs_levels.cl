// intel: CL_CONFIG_CPU_VECTORIZER_MODE=1
__kernel void bfs_levels(__global const int* edge_start, __global const int* targets, __global int* levels, int n,
                         int level)
{
    long v = get_global_id(0);
    if (v < n && levels[v] == level) {
        for (long e = edge_start[v]; e < edge_start[v + 1]; e++) {
            int target = targets[e];
            if (levels[target] < 0)
                levels[target] = level + 1;
        }
    }
}
