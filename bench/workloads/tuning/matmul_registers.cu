// C = A * B. A block makes a 64x64 tile of C, and each thread 4x4 of it in registers. n is a multiple of 64.
#define TILE 64
#define DEPTH 16

extern "C" __global__ void matmul_registers(const float* a, const float* b, float* c, int n)
{
    __shared__ float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE, col = blockIdx.x * TILE;
    float sum[4][4] = {{0.0f}};

    for (int base = 0; base < n; base += DEPTH) {
        for (int i = 0; i < 4; i++) {
            a_tile[tx][ty + 16 * i] = a[(row + ty + 16 * i) * n + base + tx];
            b_tile[ty][tx + 16 * i] = b[(base + ty) * n + col + tx + 16 * i];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    sum[i][j] += a_tile[k][ty + 16 * i] * b_tile[k][tx + 16 * j];
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            c[(row + ty + 16 * i) * n + col + tx + 16 * j] = sum[i][j];
}
