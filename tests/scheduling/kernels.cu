// Kernels whose threads wait for each other.
__device__ unsigned shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

struct Barrier {
  unsigned long long state;

  __device__ void init(int count) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(this)), "r"(count)); }
  __device__ void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(this)) : "memory"); }
  __device__ void wait(int parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
                 ::"r"(shared(this)), "r"(parity) : "memory");
  }
};

__device__ void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// The last thread of the block goes first.
__global__ void relay_down_the_block(int *out) {
  __shared__ volatile int turn, count;
  turn = blockDim.x - 1, count = 0;
  __syncthreads();
  while (turn != threadIdx.x) {}
  out[threadIdx.x] = count;
  count = count + 1;
  __threadfence_block();
  turn = threadIdx.x - 1;
}

__global__ void count_under_a_lock(int *out) {
  while (atomicCAS(&out[1], 0, 1) != 0) {}
  __threadfence();
  *(volatile int *)out += 1;
  __threadfence();
  atomicExch(&out[1], 0);
}

// Each block waits for the one after it, with loads that are not volatile.
__global__ void poll_with_plain_loads(int *out) {
  int *next = &out[blockIdx.x + 1];
  if (blockIdx.x % 2)
    while (__ldcg(next) == 0) {}
  else
    while (*next == 0) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = __ldcg(next) + 1;
}

__device__ __noinline__ int swap_with(int value, int lane) { return __shfl_sync(~0u, value, lane); }

// Lanes come from different callers, and from different turns of a loop.
__global__ void meet_from_afar(int *out) {
  const int t = threadIdx.x;
  for (int i = 0; i < 3; i++)
    if (i == t % 3) out[t] = t % 2 ? swap_with(t, t + 1) : -swap_with(10 * t, t + 1);
}

// One warp produces, and two take turns to consume.
__global__ void named_barriers(int *out) {
  __shared__ int slots[2][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int item = 0; item < 20; item++) {
    const int slot = item % 2;
    if (warp == 2) {
      if (item >= 2) asm volatile("bar.sync %0, 64;" ::"r"(3 + slot) : "memory");
      slots[slot][lane] = item * lane;
      asm volatile("bar.arrive %0, 64;" ::"r"(1 + slot) : "memory");
    } else if (warp == slot) {
      asm volatile("bar.sync %0, 64;" ::"r"(1 + slot) : "memory");
      out[threadIdx.x] += slots[slot][lane];
      if (item < 18) asm volatile("bar.arrive %0, 64;" ::"r"(3 + slot) : "memory");
    }
  }
}

// One lane feeds a ring of two slots. Its own warp then needs it back for a transposition.
__global__ void pipeline(int *out) {
  __shared__ Barrier full[2], empty[2];
  __shared__ int slots[2];
  const int t = threadIdx.x;
  if (t < 2) full[t].init(1), empty[t].init(64);
  __syncthreads();
  unsigned sum = t;
  for (int item = 0; item < 200; item++) {
    const int slot = item % 2, parity = item / 2 % 2;
    if (t == 5) {
      empty[slot].wait(parity ^ 1);
      slots[slot] = item;
      full[slot].arrive();
    } else if (t >= 32) {
      full[slot].wait(parity);
      sum += slots[slot];
      empty[slot].arrive();
    }
  }
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(sum));
  out[t] = sum;
}

// Values go once round the cluster, and each block adds its rank.
__global__ void round_the_cluster(int *out) {
  __shared__ int inbox[64];
  const int rank = __clusterRelativeBlockRank(), size = __clusterSizeInBlocks();
  int value = threadIdx.x;
  for (int step = 0; step < size; step++) {
    cluster_sync();
    ((int *)__cluster_map_shared_rank(inbox, (rank + 1) % size))[threadIdx.x] = value + rank;
    cluster_sync();
    value = inbox[threadIdx.x];
  }
  out[(blockIdx.y * gridDim.x + blockIdx.x) * 64 + threadIdx.x] = value;
}

// Every block must be resident at once. Each reads what the opposite one wrote.
__global__ void grid_barrier(int *out, int *arrived) {
  int value = blockIdx.x;
  for (int round = 1; round <= 2; round++) {
    if (threadIdx.x == blockDim.x - 1) out[round * gridDim.x + blockIdx.x] = value + 1;
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(arrived, 1);
      while (*(volatile int *)arrived < round * gridDim.x) {}
      __threadfence();
    }
    __syncthreads();
    value = __ldcg(&out[(round + 1) * gridDim.x - 1 - blockIdx.x]);
  }
  out[blockIdx.x] = value;
}

__global__ void wait_at_different_barriers(int *) {
  if (threadIdx.x < 32)
    asm volatile("bar.sync 1, 64;");
  else
    asm volatile("bar.sync 2, 64;");
}

__global__ void shuffle_against_a_barrier(int *out) {
  if (threadIdx.x != 7) out[threadIdx.x] = __shfl_xor_sync(~0u, out[threadIdx.x], 1);
  __syncthreads();
  out[64 + threadIdx.x] = out[0];
}

__global__ void expect_too_many_bytes(int *out) {
  alignas(16) __shared__ int tile[4];
  __shared__ Barrier barrier;
  if (threadIdx.x == 0) {
    barrier.init(1);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(shared(&barrier)) : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];"
                 ::"r"(shared(tile)), "l"(out), "r"(shared(&barrier)) : "memory");
  }
  __syncthreads();
  barrier.wait(0);
}

__global__ void skip_a_cluster_arrival(int *) {
  if (__clusterRelativeBlockRank() == 0) asm volatile("barrier.cluster.arrive;");
  asm volatile("barrier.cluster.wait;");
}

__global__ void arrive_too_often(int *) {
  __shared__ Barrier barrier;
  if (threadIdx.x != 0) return;
  barrier.init(2);
  asm volatile("mbarrier.arrive.shared.b64 _, [%0], 3;" ::"r"(shared(&barrier)) : "memory");
}

__global__ void copy_in_bulk(int *out, int offset, int size) {
  alignas(16) __shared__ int tile[64];
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               ::"l"(out + offset), "r"(shared(tile)), "r"(size) : "memory");
}

__global__ void load_matrix_past_the_end(int *out) {
  alignas(16) __shared__ short tile[7][8];
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(out[threadIdx.x]) : "r"(shared(tile) + threadIdx.x % 8 * 16));
}

__global__ void poll_through_a_leader(int *out) {
  __shared__ int seen;
  if (threadIdx.x >= 32) {
    if (threadIdx.x == 32) atomicExch(out, 7);
    return;
  }
  do {
    __syncwarp();
    if (threadIdx.x == 0) seen = atomicAdd(out, 0);
    __syncwarp();
  } while (!seen);
  out[1 + threadIdx.x] = seen;
}

// Each poll costs milliseconds, and only the last block can end the wait.
__global__ void work_between_polls(int *out) {
  if (blockIdx.x == gridDim.x - 1) atomicExch(out, 1);
  unsigned x = threadIdx.x;
  while (atomicAdd(out, 0) == 0)
    for (int k = 0; k < 4000; k++) x = x * x + k;
  out[1 + blockIdx.x] = 1 + (x == 0x12345678);
}
