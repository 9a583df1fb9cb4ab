// Gaussian elimination without pivoting: two small launches for each column.
extern "C" __global__ void multipliers(float* a, int n, int pivot)
{
    int row = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n)
        a[row * n + pivot] /= a[pivot * n + pivot];
}

extern "C" __global__ void eliminate(float* a, int n, int pivot)
{
    int col = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
    int row = pivot + 1 + blockIdx.y * blockDim.y + threadIdx.y;
    if (row < n && col < n)
        a[row * n + col] -= a[row * n + pivot] * a[pivot * n + col];
}
