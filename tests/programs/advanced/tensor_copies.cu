// Bulk tensor copies and reductions: ranks, swizzles, element strides, boxes that overhang the tensor, and im2col.
// nvcc: -gencode=arch=compute_90a,code=[sm_90a,compute_90a] -lcuda
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include <cuda.h>

constexpr int kTileBytes = 8192, kTensorBytes = 65536;
constexpr int kElementSizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
enum Type { u8, u16, u32, s32, u64, s64, f16, f32, f64, bf16, f32_ftz, tf32, tf32_ftz };
enum Action { load, store, add, minimum, maximum, increment, decrement, bit_xor, rebuilt };

struct Case {
  const char *label;
  Action action;
  Type type;
  int rank;
  cuuint64_t sizes[5];
  cuuint32_t box[5];  // For im2col: the channels and the pixels.
  int start[5];
  int bytes;
  int swizzle = 0, tile_offset = 0, fill = 0;
  cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  int interleave = 0, im2col = 0, lower[3] = {}, upper[3] = {};
  uint16_t offsets[3] = {};
};

#define LOAD(shape, at, more)                                                                                          \
  asm volatile("cp.async.bulk.tensor." shape ".shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, " at     \
               "], [%2]" more ";" OPERANDS)
#define STORE(name, at) asm volatile(name ".bulk_group [%1, " at "], [%0];" OPERANDS)
#define REDUCE(name) STORE("cp.reduce.async.bulk.tensor.2d.global.shared::cta." name ".tile", "{%3, %4}")
#define OPERANDS                                                                                                       \
  ::"r"(tile), "l"(map), "r"(barrier), "r"(c.start[0]), "r"(c.start[1]), "r"(c.start[2]), "r"(c.start[3]),             \
      "r"(c.start[4]), "h"(c.offsets[0]), "h"(c.offsets[1]), "h"(c.offsets[2])                                         \
      : "memory"
#define REPLACE(field, operands, value)                                                                                \
  asm volatile("tensormap.replace.tile." field " [%0], " operands ";" ::"r"(draft), value : "memory")

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Makes a two-dimensional map of 16-bit elements from nothing, as Triton does.
__device__ void rebuild(CUtensorMap *map, const Case &c, void *tensor) {
  alignas(128) __shared__ uint32_t words[32];
  const unsigned draft = __cvta_generic_to_shared(words);
  words[threadIdx.x] = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    REPLACE("global_address.shared::cta.b1024.b64", "%1", "l"(tensor));
    REPLACE("rank.shared::cta.b1024.b32", "%1", "n"(1));
    REPLACE("box_dim.shared::cta.b1024.b32", "0, %1", "r"(c.box[0]));
    REPLACE("box_dim.shared::cta.b1024.b32", "1, %1", "r"(c.box[1]));
    REPLACE("global_dim.shared::cta.b1024.b32", "0, %1", "r"(int(c.sizes[0])));
    REPLACE("global_dim.shared::cta.b1024.b32", "1, %1", "r"(int(c.sizes[1])));
    REPLACE("global_stride.shared::cta.b1024.b64", "0, %1", "l"(2 * c.sizes[0]));
    REPLACE("element_stride.shared::cta.b1024.b32", "0, %1", "r"(1));
    REPLACE("element_stride.shared::cta.b1024.b32", "1, %1", "r"(c.steps[1]));
    REPLACE("elemtype.shared::cta.b1024.b32", "%1", "n"(10));
    REPLACE("interleave_layout.shared::cta.b1024.b32", "%1", "n"(0));
    REPLACE("swizzle_mode.shared::cta.b1024.b32", "%1", "n"(2));
    REPLACE("fill_mode.shared::cta.b1024.b32", "%1", "n"(1));
  }
  __syncwarp();
  asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
               "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map), "r"(draft) : "memory");
  __syncwarp();
}
#endif

__global__ void copy(const __grid_constant__ CUtensorMap given, Case c, uint32_t *contents, void *tensor,
                     CUtensorMap *spare) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  alignas(1024) __shared__ uint32_t words[kTileBytes / 4];
  __shared__ uint64_t state;
  const unsigned tile = __cvta_generic_to_shared(words) + c.tile_offset, barrier = __cvta_generic_to_shared(&state);
  const CUtensorMap *map = c.action == rebuilt ? spare : &given;
  if (c.action == rebuilt) rebuild(spare, c, tensor);
  for (int i = threadIdx.x; i < kTileBytes / 4; i += 32) words[i] = contents[i];
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0 && (c.action == load || c.action == rebuilt)) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(c.bytes) : "memory");
    switch (c.rank + 10 * c.im2col) {
      case 1: LOAD("1d", "{%3}", ""); break;
      case 2: LOAD("2d", "{%3, %4}", ""); break;
      case 3: LOAD("3d", "{%3, %4, %5}", ""); break;
      case 4: LOAD("4d", "{%3, %4, %5, %6}", ""); break;
      case 5: LOAD("5d", "{%3, %4, %5, %6, %7}", ""); break;
      case 13: LOAD("3d.im2col", "{%3, %4, %5}", ", {%8}"); break;
      case 14: LOAD("4d.im2col", "{%3, %4, %5, %6}", ", {%8, %9}"); break;
      case 15: LOAD("5d.im2col", "{%3, %4, %5, %6, %7}", ", {%8, %9, %10}"); break;
    }
    unsigned done = 0;
    for (int tries = 0; tries < 100000 && !done; tries++)
      asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done) : "r"(barrier) : "memory");
    contents[kTileBytes / 4] = done;
  } else if (threadIdx.x == 0) {
    switch (c.action) {
      case add: REDUCE("add"); break;
      case minimum: REDUCE("min"); break;
      case maximum: REDUCE("max"); break;
      case increment: REDUCE("inc"); break;
      case decrement: REDUCE("dec"); break;
      case bit_xor: REDUCE("xor"); break;
      default:
        if (c.im2col) STORE("cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs", "{%3, %4, %5, %6}");
        else if (c.rank == 2) STORE("cp.async.bulk.tensor.2d.global.shared::cta", "{%3, %4}");
        else STORE("cp.async.bulk.tensor.3d.global.shared::cta.tile", "{%3, %4, %5}");
    }
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kTileBytes / 4; i += 32) contents[i] = words[i];
#endif
}

const Case kCases[] = {
    {"1d", load, u8, 1, {100}, {64}, {48}, 64},
    {"2d", load, u32, 2, {40, 30}, {8, 5}, {4, 3}, 160},
    {"2d, overhanging", load, u16, 2, {40, 6}, {56, 9}, {-8, -1}, 1008},
    {"2d, wholly outside", load, u16, 2, {40, 6}, {8, 2}, {48, 0}, 32},
    {"3d", load, u64, 3, {6, 5, 4}, {4, 3, 2}, {4, 1, 3}, 192},
    {"4d", load, s32, 4, {8, 5, 4, 3}, {4, 2, 3, 2}, {4, 4, 0, 1}, 192},
    {"5d", load, f64, 5, {4, 3, 3, 3, 3}, {2, 2, 2, 2, 2}, {2, 1, -1, 2, 0}, 256},
    {"swizzle 32", load, f16, 2, {64, 40}, {16, 19}, {8, 2}, 608, 1},
    {"swizzle 64", load, f16, 2, {64, 40}, {32, 19}, {8, 2}, 1216, 2},
    {"swizzle 128", load, f16, 2, {64, 40}, {64, 19}, {8, 2}, 2432, 3},
    {"swizzle 128, mid-pattern", load, f16, 2, {64, 40}, {64, 9}, {0, 0}, 1152, 3, 384},
    {"swizzle 128, short rows", load, u16, 2, {64, 40}, {16, 10}, {0, 0}, 320, 3},
    {"swizzle 64, short rows", load, u16, 2, {64, 40}, {24, 10}, {0, 0}, 480, 2},
    {"NaN fill, f16", load, f16, 2, {8, 2}, {16, 3}, {0, 0}, 96, 0, 0, 1},
    {"NaN fill, f32", load, f32, 2, {8, 2}, {16, 3}, {0, 0}, 192, 0, 0, 1},
    {"NaN fill, f64", load, f64, 2, {8, 2}, {16, 3}, {0, 0}, 384, 0, 0, 1},
    {"NaN fill, tf32", load, tf32, 2, {8, 2}, {16, 3}, {0, 0}, 192, 0, 0, 1},
    {"f32_ftz", load, f32_ftz, 2, {64, 32}, {64, 32}, {0, 0}, 8192},
    {"tf32", load, tf32, 2, {64, 32}, {64, 32}, {0, 0}, 8192},
    {"tf32_ftz", load, tf32_ftz, 2, {64, 32}, {64, 32}, {0, 0}, 8192},
    {"element strides", load, u32, 3, {16, 20, 9}, {8, 7, 4}, {4, 1, 2}, 192, 0, 0, 0, {1, 3, 2}},
    {"innermost element stride", load, u32, 2, {32, 20}, {16, 3}, {4, 1}, 96, 0, 0, 0, {2, 1}},
    {"interleave 16", load, u16, 3, {12, 6, 5}, {8, 3, 2}, {1, 1, 1}, 256, 0, 0, 0, {1, 1, 1}, 1},
    {"interleave 16, overhanging", load, u32, 4, {6, 5, 4, 3}, {8, 2, 1, 2}, {-1, 4, 1, 0}, 512, 0, 0, 0, {1, 1, 1, 1}, 1},
    {"interleave 16, 4d", load, u32, 4, {6, 5, 4, 3}, {4, 2, 3, 2}, {1, 1, 1, 0}, 256, 0, 0, 0, {1, 1, 1, 1}, 1},
    {"interleave 32", load, u16, 4, {9, 5, 4, 3}, {8, 2, 2, 2}, {3, 1, 1, 0}, 1024, 1, 0, 0, {1, 1, 1, 1}, 2},
    {"interleave 16, strided", load, u16, 3, {20, 6, 5}, {16, 1, 3}, {1, 1, 1}, 256, 0, 0, 0, {2, 1, 2}, 1},
    {"interleave 16, 5d", load, u32, 5, {4, 3, 4, 3, 3}, {4, 2, 3, 2, 2}, {0, 1, 1, 0, 1}, 768, 0, 0, 0, {1, 1, 1, 1, 1}, 1},
    {"interleave 16, swizzled", load, u16, 3, {20, 6, 5}, {16, 1, 3}, {1, 1, 1}, 768, 3, 0, 0, {1, 1, 1}, 1},
    {"interleave 16, short rows", load, u16, 3, {20, 6, 5}, {4, 1, 3}, {1, 1, 1}, 192, 0, 0, 0, {1, 1, 1}, 1},
    {"im2col 3d", load, u16, 3, {16, 9, 4}, {8, 20}, {8, 2, 0}, 320, 0, 0, 0, {1, 1, 1}, 0, 1, {-1}, {-1}, {2}},
    {"im2col 4d", load, u16, 4, {32, 7, 5, 2}, {32, 64}, {0, 1, 0, 0}, 4096, 2, 0, 0, {1, 1, 1, 1}, 0, 1, {-1, -2},
     {-1, 0}, {1, 2}},
    {"im2col 5d, strided", load, u32, 5, {4, 7, 6, 3, 2}, {4, 40}, {0, 1, -1, 0, 0}, 640, 0, 0, 0, {1, 2, 3, 1, 1}, 0,
     1, {-1, -1, 0}, {0, -1, -1}, {0, 1, 1}},
    {"a map made on the device", rebuilt, bf16, 2, {48, 20}, {32, 12}, {24, 11}, 384, 0, 0, 0, {1, 2}},
    {"store", store, u32, 2, {40, 30}, {8, 5}, {4, 3}},
    {"store, overhanging", store, u16, 2, {40, 6}, {64, 9}, {8, 1}, 0, 3},
    {"store 3d, strided", store, u8, 3, {32, 9, 4}, {32, 6, 2}, {0, 1, 1}, 0, 1, 128, 0, {1, 2, 1}},
    {"store, ragged", store, u16, 2, {35, 6}, {64, 2}, {0, 0}},
    {"store tf32", store, tf32, 2, {64, 32}, {64, 32}, {0, 0}},
    {"store im2col", store, u16, 4, {16, 7, 5, 2}, {16, 40}, {0, 2, 1, 0}, 0, 0, 0, 0, {1, 1, 1, 1}, 0, 1},
#define REDUCTION(action, type) {#action " " #type, action, type, 2, {32, 30}, {32, 32}, {0, 1}}
    REDUCTION(add, u32), REDUCTION(add, u64), REDUCTION(add, f16), REDUCTION(add, bf16), REDUCTION(add, f32),
    REDUCTION(add, f32_ftz), REDUCTION(add, f64), REDUCTION(add, tf32), REDUCTION(minimum, s32), REDUCTION(maximum, u32),
    REDUCTION(minimum, s64), REDUCTION(minimum, f16), REDUCTION(maximum, bf16), REDUCTION(increment, u32),
    REDUCTION(decrement, u32), REDUCTION(bit_xor, u64),
};

// Random bits, with some subnormal numbers, ties and zeros among them.
std::vector<uint32_t> noise(size_t bytes, uint64_t seed) {
  std::vector<uint32_t> words(bytes / 4);
  for (size_t i = 0; i < words.size(); i++) {
    seed = seed * 6364136223846793005ull + 1442695040888963407ull;
    words[i] = seed >> 32;
    if (i % 16 == 5) words[i] &= 0x807fffff;
    if (i % 16 == 9) words[i] = words[i] & ~0x1fff | 0x1000;
    if (i % 32 == 14) words[i] &= 0x80008000;
  }
  return words;
}

// The tile and whether its load completed, or else the tensor.
std::vector<uint32_t> run(const Case &c) {
  std::vector<uint32_t> tensor = noise(kTensorBytes, 1), tile = noise(kTileBytes + 4, 2);
  uint32_t *device_tensor, *device_tile;
  CUtensorMap map, *spare;
  cudaMalloc(&device_tensor, kTensorBytes), cudaMalloc(&device_tile, kTileBytes + 4), cudaMalloc(&spare, sizeof map);
  cudaMemcpy(device_tensor, tensor.data(), kTensorBytes, cudaMemcpyHostToDevice);
  cudaMemcpy(device_tile, tile.data(), kTileBytes + 4, cudaMemcpyHostToDevice);
  cuuint64_t strides[5] = {(c.sizes[0] * (c.interleave ? 8 << c.interleave : kElementSizes[c.type]) + 15) / 16 * 16};
  for (int i = 1; i < c.rank; i++) strides[i] = strides[i - 1] * c.sizes[i];
  const auto type = CUtensorMapDataType(c.type);
  const auto interleave = CUtensorMapInterleave(c.interleave);
  const auto swizzle = CUtensorMapSwizzle(c.swizzle);
  const auto fill = CUtensorMapFloatOOBfill(c.fill);
  const CUresult status =
      c.im2col ? cuTensorMapEncodeIm2col(&map, type, c.rank, device_tensor, c.sizes, strides, c.lower, c.upper, c.box[0],
                                         c.box[1], c.steps, interleave, swizzle, {}, fill)
               : cuTensorMapEncodeTiled(&map, type, c.rank, device_tensor, c.sizes, strides, c.box, c.steps, interleave,
                                        swizzle, {}, fill);
  if (status == CUDA_SUCCESS) copy<<<1, 32>>>(map, c, device_tile, device_tensor, spare);
  cudaMemcpy(tensor.data(), device_tensor, kTensorBytes, cudaMemcpyDeviceToHost);
  cudaMemcpy(tile.data(), device_tile, kTileBytes + 4, cudaMemcpyDeviceToHost);
  if (const cudaError_t error = cudaGetLastError(); error || status) printf("%s: %d, %d\n", c.label, status, error);
  return c.action == load || c.action == rebuilt ? tile : tensor;
}

int main() {
  for (const Case &c : kCases) {
    const std::vector<uint32_t> words = run(c);
    uint32_t hash = 2166136261u;
    for (uint32_t word : words) hash = (hash ^ word ^ hash >> 15) * 16777619u;
    printf("%-28s %08x%s\n", c.label, hash, words.back() == 1 ? " complete" : "");
  }
}
