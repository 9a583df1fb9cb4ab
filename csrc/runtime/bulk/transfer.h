// The writing half of a bulk copy, which may be a reduction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/environment.h"
#include "runtime/tensor_map.h"

namespace cudaemu {

constexpr uint32_t kBulkChunk = 16;  // Bulk copies move aligned chunks of this many bytes.

// After `none`, in the order of the compiler's atomic operations.
enum class Reduction : uint32_t { none, add, min, max, inc, dec, bit_and, bit_or, bit_xor };

// Stores `bytes` at a generic address, or combines each of their elements atomically with what is there.
void deliver(engine::DeviceThread& thread, uint64_t address, std::span<const std::byte> bytes, Reduction reduction,
             ElementType type);

// Faults unless `value` is a multiple of `alignment`. `what` names it.
void require_aligned(engine::DeviceThread& thread, uint64_t value, uint32_t alignment, const char* what);

}  // namespace cudaemu
