// intel: CL_CONFIG_CPU_VECTORIZER_MODE=32
__kernel void count_triangles(__global const int* edge_start, __global const int* sources, __global const int* targets,
                              __global int* common, int edges)
{
    long e = get_global_id(0);
    if (e >= edges)
        return;
    int u = sources[e], v = targets[e];
    long i = edge_start[u], i_end = edge_start[u + 1];
    long j = edge_start[v], j_end = edge_start[v + 1];
    int count = 0;
    while (i < i_end && j < j_end) {
        int a = targets[i], b = targets[j];
        count += a == b;
        i += a <= b;
        j += b <= a;
    }
    common[e] = count;
}
