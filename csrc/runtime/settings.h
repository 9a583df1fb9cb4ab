// What the environment variables and the machine decide. Each is read once; a bad value throws, and says why.
#pragma once

#include <cstdint>

namespace cudaemu {

// CUDAEMU_THREADS, or the CPUs that this process may use.
unsigned thread_count();

// CUDAEMU_DEVICE_COUNT, or 1.
int device_count();

// CUDAEMU_BOUNDS=padded: kernels may run into the padding that a GPU leaves after an allocation.
bool padded_bounds();

// The RAM and swap that this process may use.
uint64_t host_memory();

}  // namespace cudaemu
