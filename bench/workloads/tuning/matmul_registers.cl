#define TILE 64
#define DEPTH 16

__kernel void matmul_registers(__global const float* a, __global const float* b, __global float* c, int n)
{
    __local float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
    long tx = get_local_id(0), ty = get_local_id(1);
    long row = get_group_id(1) * TILE, col = get_group_id(0) * TILE;
    float sum[4][4] = {{0.0f}};

    for (long base = 0; base < n; base += DEPTH) {
        for (int i = 0; i < 4; i++) {
            a_tile[tx][ty + 16 * i] = a[(row + ty + 16 * i) * n + base + tx];
            b_tile[ty][tx + 16 * i] = b[(base + ty) * n + col + tx + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    sum[i][j] += a_tile[k][ty + 16 * i] * b_tile[k][tx + 16 * j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            c[(row + ty + 16 * i) * n + col + tx + 16 * j] = sum[i][j];
}
