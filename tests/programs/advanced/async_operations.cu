// mbarrier states, partial cp.async, bulk reductions, and the asynchronous stores and copies between a cluster's blocks.
#include <cstdint>
#include <cstdio>

#include <cooperative_groups.h>

__managed__ uint32_t out[1024];
alignas(16) __managed__ uint32_t in[256];

__device__ unsigned shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ unsigned in_block(const void *pointer, unsigned rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
  return address;
}

__device__ unsigned passed(const uint64_t *barrier, uint64_t state) {
  unsigned done;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(done) : "l"(barrier), "l"(state) : "memory");
  return done;
}

__device__ void wait(const uint64_t *barrier, unsigned parity) {
  unsigned done = 0;
  for (int tries = 0; !done; tries++) {
    if (tries == 1 << 22) __trap();
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
                 "selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(shared(barrier)), "r"(parity) : "memory");
  }
}

#define ON_BARRIER(text) asm volatile(text : "+l"(state) : "r"(shared(&barrier)) : "memory")

__global__ void states() {
  __shared__ uint64_t barrier;
  uint64_t state = 0;
  uint32_t *next = out;
  const auto pending = [&] { asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(*next++) : "l"(state)); };
  const auto test = [&] { *next++ = passed(&barrier, state); };
  ON_BARRIER("mbarrier.init.shared.b64 [%1], 9;");
  ON_BARRIER("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;"); pending(), test();
  ON_BARRIER("mbarrier.arrive_drop.noComplete.shared.b64 %0, [%1], 3;"); pending(), test();
  ON_BARRIER("mbarrier.arrive_drop.shared.b64 %0, [%1];"); test();
  ON_BARRIER("mbarrier.arrive.shared.b64 %0, [%1], 3;"); test();
  ON_BARRIER("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;"); pending(), test();
  ON_BARRIER("cp.async.mbarrier.arrive.shared.b64 [%1]; cp.async.wait_all;"); __nanosleep(10000);
  ON_BARRIER("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;"); pending();
  ON_BARRIER("cp.async.mbarrier.arrive.noinc.shared.b64 [%1]; cp.async.wait_all;"); __nanosleep(10000);
  ON_BARRIER("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;"); pending();
  ON_BARRIER("mbarrier.complete_tx.shared.b64 [%1], 48;"); test();
  ON_BARRIER("mbarrier.arrive_drop.expect_tx.shared.b64 %0, [%1], 16;"); test();
  ON_BARRIER("mbarrier.expect_tx.shared.b64 [%1], 40;"); test();
  ON_BARRIER("mbarrier.complete_tx.shared.b64 [%1], 8;"); test();
  ON_BARRIER("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;"); pending();
  ON_BARRIER("mbarrier.inval.shared.b64 [%1];");
}

__global__ void partial_copies() {
  alignas(16) __shared__ uint32_t tile[3][128];
  const unsigned t = threadIdx.x;
  for (int i = t; i < 384; i += 32) tile[0][i] = ~0u;
  __syncthreads();
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               ::"r"(shared(tile[0] + 4 * t)), "l"(in + 4 * t), "r"(t % 17));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, 5;" ::"r"(shared(tile[1] + 4 * t)), "l"(in + 2 * t));
  asm volatile("{ .reg .pred p; setp.eq.u64 p, %1, 0; cp.async.ca.shared.global [%0], [%1], 4, p; }"
               ::"r"(shared(tile[2] + t)), "l"(t % 3 ? in + t : nullptr));
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  for (int i = t; i < 384; i += 32) out[i] = tile[0][i];
}

#define REDUCE(row, name)                                                                                              \
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group." name " [%0], [%1], 256;"                          \
               ::"l"(out + 64 * row), "r"(shared(tile)) : "memory")

__global__ void bulk_reductions() {
  alignas(16) __shared__ uint32_t tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  for (int row = 0; row < 12; row++) out[64 * row + threadIdx.x] = in[64 + threadIdx.x];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  REDUCE(0, "add.f32"); REDUCE(1, "add.f64"); REDUCE(2, "add.noftz.f16"); REDUCE(3, "add.noftz.bf16");
  REDUCE(4, "min.f16"); REDUCE(5, "max.bf16"); REDUCE(6, "min.s64"); REDUCE(7, "max.s32");
  REDUCE(8, "inc.u32"); REDUCE(9, "dec.u32"); REDUCE(10, "and.b64"); REDUCE(11, "or.b32");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Each block receives a multicast, and a copy, a reduction, stores and an arrival from the block before it.
__global__ void __cluster_dims__(4) ring() {
  alignas(16) __shared__ uint32_t own[16], received[64];
  __shared__ uint64_t barrier;
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned rank = cluster.block_rank(), next = (rank + 1) % 4, t = threadIdx.x;
  own[t % 16] = 100 * rank + t % 16;
  received[t] = t;
  if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(shared(&barrier)) : "memory");
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  cluster.sync();
  const unsigned theirs = in_block(&barrier, next);
  if (t == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                 ::"r"(shared(&barrier)), "r"(64 + 64 + 32 + 16 + (rank == 2 ? 0 : 64)) : "memory");
    asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(theirs) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 64, [%2];"
                 ::"r"(in_block(received, next)), "r"(shared(own)), "r"(theirs) : "memory");
    asm volatile("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], 64,"
                 "[%2];" ::"r"(in_block(received + 16, next)), "r"(shared(own)), "r"(theirs) : "memory");
  }
  if (t == 33 && rank == 1)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 64,"
                 "[%2], %3;" ::"r"(shared(received + 32)), "l"(in), "r"(shared(&barrier)), "h"(uint16_t(11)) : "memory");
  if (t < 4) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];"
                 ::"r"(in_block(received + 48 + 2 * t, next)), "r"(rank), "r"(t), "r"(theirs) : "memory");
    asm volatile("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], %1, [%2];"
                 ::"r"(in_block(received + 60, next)), "r"(rank + t), "r"(theirs) : "memory");
  }
  wait(&barrier, 0);
  out[64 * blockIdx.x + t] = received[t];
  cluster.sync();
}

void report(const char *label, int count, int shown = 4) {
  const cudaError_t error = cudaDeviceSynchronize();
  uint32_t hash = 2166136261u;
  printf("%-16s %s", label, cudaGetErrorName(error));
  for (int i = 0; i < count; i++) {
    hash = (hash ^ out[i] ^ hash >> 15) * 16777619u;
    if (i < shown) printf(" %x", out[i]);
    if (i % 64 == 63) printf(" [%08x]", hash), hash = 2166136261u;
  }
  printf("\n");
}

int main() {
  uint64_t seed = 1;
  for (int i = 0; i < 256; i++) {
    seed = seed * 6364136223846793005ull + 1442695040888963407ull;
    in[i] = seed >> 32 & (i % 8 == 5 ? 0x807fffff : i % 16 == 7 ? 0x80008000 : ~0u);
    if (i % 29 == 3) in[i] |= 0x7ff07f80;
  }
  states<<<1, 1>>>();
  report("states", 15, 15);
  partial_copies<<<1, 32>>>();
  report("partial copies", 384);
  bulk_reductions<<<1, 64>>>();
  report("bulk reductions", 768);
  ring<<<8, 64>>>();
  report("ring", 512);
}
