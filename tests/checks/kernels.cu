// Each case starts with its name, its launch and what it must be reported as. `<-- here` marks the lines to be named.
// A kernel gets 4096 ints that count up from 0, 4096 that are zero, and 4096 that nothing has set.
#include <cuda/atomic>
#define KERNEL(name) void name(const int *in, int *out, int *fresh)
#define T threadIdx.x

// case: shared_before_start 1x64 out-of-bounds
__global__ KERNEL(shared_before_start) {
  __shared__ int a[64], b[64];
  a[T] = b[T] = T;
  __syncthreads();
  out[T] = a[63 - T] + b[(int)T - in[1]]; // <-- here
}

// case: shared_far_into_next 1x64 out-of-bounds
__global__ KERNEL(shared_far_into_next) {
  __shared__ int a[64], b[1024];
  for (int i = T; i < 1024; i += 64) b[i] = i;
  a[T] = 0;
  __syncthreads();
  out[T] = b[T] + a[in[T] + 500]; // <-- here
}

// case: shared_through_chosen_pointer 1x64 out-of-bounds
__global__ KERNEL(shared_through_chosen_pointer) {
  __shared__ int a[64], b[64];
  a[T] = b[T] = T;
  __syncthreads();
  int *chosen = in[1] ? a : b;
  out[T] = chosen[T + 1]; // <-- here
}

// case: local_into_next 1x32 out-of-bounds
__global__ KERNEL(local_into_next) {
  int a[8], b[8];
  for (int i = 0; i < 8; i++) a[i] = in[i], b[i] = in[8 + i];
  out[T] = a[in[8]] + b[in[T] % 8]; // <-- here
}

// case: heap_overrun 1x1 out-of-bounds
__global__ KERNEL(heap_overrun) {
  volatile int *p = (int *)malloc(16);
  p[in[4]] = 1; // <-- here
  free((void *)p);
}

// case: heap_freed_in_loop 1x1 use-after-free
__global__ KERNEL(heap_freed_in_loop) {
  volatile int *p = (int *)malloc(64);
  for (int i = 0; i < in[3]; i++) {
    p[i] = i; // <-- here
    if (i == in[1]) free((void *)p);
  }
}

// case: unset_counter 1x64 uninitialized
__global__ KERNEL(unset_counter) { atomicAdd(fresh, 1); } // <-- here

// case: unset_shared_histogram 2x64 uninitialized
__global__ KERNEL(unset_shared_histogram) {
  __shared__ int bins[16];
  if (blockIdx.x == 0 && T < 16) bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[T % 16], 1); // <-- here
}

// case: unset_after_staging 1x64 uninitialized
__global__ KERNEL(unset_after_staging) {
  __shared__ int tile[64];
  tile[T] = fresh[T];
  __syncthreads();
  out[T] = tile[63 - T] + 1; // <-- here
}

// case: unset_copied_out 1x64 uninitialized
__global__ KERNEL(unset_copied_out) { out[T] = fresh[T]; } // <-- here

// case: unset_heap 1x1 uninitialized
__global__ KERNEL(unset_heap) {
  volatile int *p = (int *)malloc(16);
  p[0] = 1;
  *out = p[in[1]] * 3; // <-- here
  free((void *)p);
}

// case: staged_but_unused 1x64 none
__global__ KERNEL(staged_but_unused) {
  __shared__ int tile[64];
  if (T < 40) fresh[T] = T;
  __syncthreads();
  tile[T] = fresh[63 - T];
  __syncthreads();
  if (T < 40) out[T] = tile[63 - T] + 1;
}

// case: padding_through_shared 1x64 none
struct alignas(8) Pair { char tag; int value; };
__global__ KERNEL(padding_through_shared) {
  __shared__ Pair tile[64];
  Pair *pairs = (Pair *)fresh;
  pairs[T].tag = 1;
  pairs[T].value = T;
  __syncthreads();
  tile[T] = pairs[63 - T];
  __syncthreads();
  Pair pair = tile[T ^ 1];
  ((Pair *)out)[T] = pair;
  out[1000 + T] = pair.tag + pair.value;
}

// case: zeroed_without_barrier 1x64 race
__global__ KERNEL(zeroed_without_barrier) {
  __shared__ int count;
  if (T == 0) count = 0; // <-- here
  atomicAdd(&count, in[T]); // <-- here
  __syncthreads();
  out[T] = count;
}

// case: zeroed_by_first_block 8x64 race
__global__ KERNEL(zeroed_by_first_block) {
  if (blockIdx.x == 0 && T == 0) *out = 0; // <-- here
  __syncthreads();
  atomicAdd(out, 1); // <-- here
}

// case: read_before_written 1x128 race
__global__ KERNEL(read_before_written) {
  __shared__ int s[128];
  s[T] = in[T]; // <-- here
  out[T] = s[127 - T] + 1; // <-- here
}

// case: last_reader_writes 1x256 race
__global__ KERNEL(last_reader_writes) {
  out[1 + T] = out[0] + 1; // <-- here
  if (T == 255) out[0] = 7; // <-- here
}

// case: one_byte_shared_by_blocks 2x32 race
__global__ KERNEL(one_byte_shared_by_blocks) { ((char *)out)[blockIdx.x * 31 + T] = blockIdx.x + 1; } // <-- here

// case: syncwarp_across_warps 1x64 race
__global__ KERNEL(syncwarp_across_warps) {
  __shared__ int s[64];
  s[T] = in[T]; // <-- here
  __syncwarp();
  out[T] = s[T ^ 32] + 1; // <-- here
}

// case: syncwarp_of_half 1x32 race
__global__ KERNEL(syncwarp_of_half) {
  __shared__ int s[32];
  s[T] = in[T]; // <-- here
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  out[T] = s[T ^ 16] + 1; // <-- here
}

// case: syncwarp_within_halves 1x64 none
__global__ KERNEL(syncwarp_within_halves) {
  __shared__ int s[64];
  s[T] = in[T];
  __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
  out[T] = s[T ^ 8] + 1;
}

// case: flag_without_fence 2x1 race
__global__ KERNEL(flag_without_fence) {
  if (blockIdx.x == 0) {
    out[1] = in[5]; // <-- here
    atomicExch(out, 1);
  } else {
    while (!atomicAdd(out, 0)) {}
    __threadfence();
    out[2] = out[1] + 1; // <-- here
  }
}

// case: fence_of_block_only 2x1 race
__global__ KERNEL(fence_of_block_only) {
  if (blockIdx.x == 0) {
    out[1] = in[5]; // <-- here
    __threadfence_block();
    atomicExch(out, 1);
  } else {
    while (!atomicAdd(out, 0)) {}
    __threadfence();
    out[2] = out[1] + 1; // <-- here
  }
}

// case: written_after_fence 2x1 race
__global__ KERNEL(written_after_fence) {
  if (blockIdx.x == 0) {
    __threadfence();
    out[1] = in[5]; // <-- here
    atomicExch(out, 1);
  } else {
    while (!atomicAdd(out, 0)) {}
    __threadfence();
    out[2] = out[1] + 1; // <-- here
  }
}

// case: atomic_of_block_scope 4x32 race
__global__ KERNEL(atomic_of_block_scope) { atomicAdd_block(out, 1); } // <-- here

// case: chain_of_volatile_flags 24x64 none
__global__ KERNEL(chain_of_volatile_flags) {
  volatile int *flags = out;
  int b = blockIdx.x;
  fresh[b * 64 + T] = T;
  if (T == 0 && b > 0) {
    while (!flags[b - 1]) {}
    __threadfence();
  }
  __syncthreads();
  out[100 + b * 64 + T] = fresh[63 - T] + 1;
  if (T == 0) {
    __threadfence();
    flags[b] = 1;
  }
}

// case: fenced_before_barrier 16x64 none
__global__ KERNEL(fenced_before_barrier) {
  __shared__ bool last;
  fresh[blockIdx.x * 64 + T] = T;
  __threadfence();
  __syncthreads();
  if (T == 0) last = atomicAdd(out, 1) == gridDim.x - 1;
  __syncthreads();
  for (int b = 0; last && b < gridDim.x; b++) out[1 + T] += fresh[b * 64 + 63 - T];
}

// case: spin_lock 4x64 none
__global__ KERNEL(spin_lock) {
  while (atomicCAS(out, 0, 1) != 0) {}
  __threadfence();
  out[1] += 1;
  __threadfence();
  atomicExch(out, 0);
}

// case: release_and_acquire 2x32 none
__global__ KERNEL(release_and_acquire) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(out[T]);
  if (blockIdx.x == 0) {
    fresh[T] = T;
    flag.store(1, cuda::memory_order_release);
  } else {
    while (!flag.load(cuda::memory_order_acquire)) {}
    out[100 + T] = fresh[T] + 1;
  }
}

// case: swap_loop 4x64 none
__global__ KERNEL(swap_loop) {
  int old = *out, expected;
  do {
    expected = old;
    old = atomicCAS(out, expected, expected + 3);
  } while (old != expected);
}

// case: all_set_one_flag 16x64 none
__global__ KERNEL(all_set_one_flag) {
  if (in[blockIdx.x * 64 + T] % 3 == 0) *out = 1;
}

// case: named_barrier 1x96 none
__global__ KERNEL(named_barrier) {
  __shared__ int s[32];
  if (T < 32) {
    s[T] = in[T];
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (T < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[T] = s[63 - T] + 1;
  }
}

// case: outside_named_barrier 1x96 race
__global__ KERNEL(outside_named_barrier) {
  __shared__ int s[32];
  if (T < 32) s[T] = in[T]; // <-- here
  if (T < 64) asm volatile("bar.sync 1, 64;" ::: "memory");
  out[T] = s[T % 32] + 1; // <-- here
}

// case: many_barriers 3x64 none
__global__ KERNEL(many_barriers) {
  int *own = out + blockIdx.x * 64;
  own[T] = T;
  for (int i = 0; i < in[3000]; i++) __syncthreads();
  fresh[blockIdx.x * 64 + T] = own[63 - T] + 1;
}

// case: barrier_gone_around 1x128 barrier-divergence
__global__ KERNEL(barrier_gone_around) {
  __shared__ int s[64];
  int x = in[T];
  if (T < 64) {
    s[T] = x;
    __syncthreads(); // <-- here
    x += s[63 - T];
  }
  out[T] = x; // <-- here
}

// case: returns_early_with_result 1x128 none
__global__ KERNEL(returns_early_with_result) {
  __shared__ int s[64];
  if (T >= 64) {
    out[T] = -1;
    return;
  }
  s[T] = in[T];
  __syncthreads();
  out[T] = s[63 - T];
}

// case: returns_early_in_loop 1x128 none
__global__ KERNEL(returns_early_in_loop) {
  __shared__ int s[128];
  s[T] = in[T];
  for (int half = 64; half > 0; half /= 2) {
    __syncthreads();
    if (T >= half) {
      out[T] = s[T];
      return;
    }
    s[T] += s[T + half];
  }
  out[0] = s[0];
}

// case: mask_leaves_lanes_out 1x32 barrier-divergence
__global__ KERNEL(mask_leaves_lanes_out) { out[T] = __shfl_sync(0xffff, in[T], 0); } // <-- here

// case: in_a_device_function 1x64 race
__device__ __noinline__ void bump(int *counter) { *counter += 1; } // <-- here
__global__ KERNEL(in_a_device_function) { bump(out); }
