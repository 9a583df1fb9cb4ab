// The common neighbours of each edge's two ends, by merging their sorted lists.
extern "C" __global__ void count_triangles(const int* edge_start, const int* sources, const int* targets, int* common,
                                           int edges)
{
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e >= edges)
        return;
    int u = sources[e], v = targets[e];
    int i = edge_start[u], i_end = edge_start[u + 1];
    int j = edge_start[v], j_end = edge_start[v + 1];
    int count = 0;
    while (i < i_end && j < j_end) {
        int a = targets[i], b = targets[j];
        count += a == b;
        i += a <= b;
        j += b <= a;
    }
    common[e] = count;
}
