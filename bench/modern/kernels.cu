#include <cuda_fp16.h>

// A leaky rectifier of a x + y, two halves to a thread.
__global__ void half_axpy(float a, const __half *x, const __half *y, __half *out, int pairs) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const __half2 sum = __hfma2(__float2half2_rn(a), ((const __half2 *)x)[i], ((const __half2 *)y)[i]);
  ((__half2 *)out)[i] = __hmax2(sum, __hmul2(sum, __float2half2_rn(0.125f)));
}

constexpr int kTile = 64, kDepth = 32, kPitch = kDepth + 8;

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void fetch(__half (&tile)[kTile][kPitch], const __half *rows, int pitch) {
  for (int step = 0; step < 2; step++) {
    const int row = threadIdx.x / 4 + 32 * step, column = threadIdx.x % 4 * 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&tile[row][column])),
                 "l"(rows + row * pitch + column));
  }
}

__device__ void load_matrices(unsigned (&r)[4], const __half *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row)));
}

// C = A B^T, with two stages of cp.async. Each of four warps has 32x32 of a block's 64x64.
__global__ void gemm(const __half *a, const __half *b, float *c, int n) {
  alignas(16) __shared__ __half tile_a[2][kTile][kPitch], tile_b[2][kTile][kPitch];
  const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 32;
  a += blockIdx.y * kTile * n, b += blockIdx.x * kTile * n;
  float sums[2][4][4] = {};
  fetch(tile_a[0], a, n), fetch(tile_b[0], b, n);
  for (int k = 0, stage = 0; k < n; k += kDepth, stage ^= 1) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    if (k + kDepth < n) fetch(tile_a[stage ^ 1], a + k + kDepth, n), fetch(tile_b[stage ^ 1], b + k + kDepth, n);
    for (int step = 0; step < kDepth; step += 16) {
      unsigned rows[2][4], columns[2][4];
      for (int i = 0; i < 2; i++) {
        load_matrices(rows[i], &tile_a[stage][top + 16 * i + lane % 16][step + lane / 16 * 8]);
        load_matrices(columns[i], &tile_b[stage][left + 16 * i + lane / 16 * 8 + lane % 8][step + lane / 8 % 2 * 8]);
      }
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
          asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
                       "{%8, %9}, {%0, %1, %2, %3};"
                       : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
                       : "r"(rows[i][0]), "r"(rows[i][1]), "r"(rows[i][2]), "r"(rows[i][3]),
                         "r"(columns[j / 2][j % 2 * 2]), "r"(columns[j / 2][j % 2 * 2 + 1]));
    }
  }
  c += (blockIdx.y * kTile + top + lane / 4) * n + blockIdx.x * kTile + left + lane % 4 * 2;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      *(float2 *)&c[8 * i * n + 8 * j] = {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]};
}
