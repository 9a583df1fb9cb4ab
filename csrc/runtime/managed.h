// Advice and prefetches for managed memory. Its pages never move, so they are checked and remembered, no more.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/location.h"

namespace cudaemu {

// Numbered as cudaMemoryAdvise and cudaMemRangeAttribute are.
enum class Advice : int {
    set_read_mostly = 1,
    unset_read_mostly,
    set_preferred_location,
    unset_preferred_location,
    set_accessed_by,
    unset_accessed_by,
};

enum class RangeAttribute : int {
    read_mostly = 1,
    preferred_location,
    accessed_by,
    last_prefetch_location,
    preferred_location_type,
    preferred_location_id,
    last_prefetch_location_type,
    last_prefetch_location_id,
};

void advise(uint64_t address, uint64_t size, Advice advice, Location location);
void prefetch(uint64_t address, uint64_t size, Location location, unsigned flags);
void attach(uint64_t address, uint64_t size, unsigned flags);

// Throws unless all of the range is managed memory.
void check_managed(uint64_t address, uint64_t size);

void get_range_attribute(void* data, size_t data_size, RangeAttribute attribute, uint64_t address, uint64_t size);

}  // namespace cudaemu
