// intel: CL_CONFIG_CPU_VECTORIZER_MODE=8
// intel: DPCPP_CPU_SCHEDULE=static
__kernel void multipliers(__global float* a, int n, int pivot)
{
    long row = pivot + 1 + get_global_id(0);
    if (row < n)
        a[row * n + pivot] /= a[pivot * n + pivot];
}

__kernel void eliminate(__global float* a, int n, int pivot)
{
    long col = pivot + 1 + get_global_id(0);
    long row = pivot + 1 + get_global_id(1);
    if (row < n && col < n)
        a[row * n + col] -= a[row * n + pivot] * a[pivot * n + col];
}
