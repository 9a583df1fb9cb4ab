#include "runtime/limits.h"

#include <algorithm>

#include "runtime/device_properties.h"
#include "runtime/error.h"
#include "runtime/profile.h"
#include "runtime/ranges.h"

namespace cudaemu {
namespace {

// As an H100 answers.
constexpr std::array<size_t, 7> kDefaults = {1024, 8650752, 8 << 20, 0, 2048, 64, 0};
constexpr size_t kMaxStack = 512 << 10, kStackUnit = 16;
constexpr size_t kMinHeap = 4 << 20, kHeapUnit = 64 << 10;
constexpr size_t kMinPrintfFifo = 512 << 10, kPrintfFifoUnit = 256;
constexpr size_t kMaxL2Fetch = 128;

size_t persisting_unit() { return current_profile().l2_bytes / 16; }

size_t index_of(Limit limit) {
    require(static_cast<size_t>(limit) < kDefaults.size());
    require(limit != Limit::synchronization_depth, cudaErrorUnsupportedLimit);
    return static_cast<size_t>(limit);
}

size_t accepted(Limit limit, size_t value) {
    switch (limit) {
        case Limit::stack_size:
            require(value <= kMaxStack, cudaErrorInvalidValue, "a thread's stack can have at most 512 KiB");
            return round_up(value, kStackUnit);
        case Limit::malloc_heap_size:
            require(value <= current_profile().memory_bytes, cudaErrorMemoryAllocation);
            return std::max(round_up(value, kHeapUnit), kMinHeap);
        case Limit::printf_fifo_size:
            require(value <= current_profile().memory_bytes, cudaErrorMemoryAllocation);
            return std::max(round_up(value, kPrintfFifoUnit), kMinPrintfFifo);
        case Limit::persisting_l2_size:
            require(value <= static_cast<size_t>(device_attribute(DeviceAttribute::MaxPersistingL2CacheSize)));
            return round_up(value, persisting_unit());
        case Limit::l2_fetch_granularity:
            require(value <= kMaxL2Fetch);
            return value;
        default:
            return value;
    }
}

}  // namespace

size_t Limits::get(Limit limit) const { return values_[index_of(limit)]; }

void Limits::set(Limit limit, size_t value) {
    const size_t index = index_of(limit);
    require(!(frozen_ >> index & 1), cudaErrorInvalidValue,
            "set the sizes of the heap and the printf buffer before the first kernel that uses them is launched");
    values_[index] = accepted(limit, value);
}

void Limits::freeze(Limit limit) { frozen_ |= 1u << index_of(limit); }

void Limits::reset() {
    std::ranges::copy(kDefaults, values_.begin());
    const size_t most = device_attribute(DeviceAttribute::MaxPersistingL2CacheSize);
    values_[index_of(Limit::persisting_l2_size)] = std::min(3 * persisting_unit(), most);
    frozen_ = 0;
}

}  // namespace cudaemu
