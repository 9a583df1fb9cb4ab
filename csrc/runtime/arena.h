// Where allocations get their device addresses and their bytes.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/memory.h"
#include "runtime/ranges.h"

namespace cudaemu {

// A GPU rounds an allocation up to this, so the bytes are there even where the bounds are exact.
constexpr uint64_t kPadding = 512;

// Not thread-safe.
class Arena {
  public:
    struct Placement {
        uint64_t address = 0, host = 0;
        Range addresses, backing;  // With the gaps around them. Either may be empty.
        Range alias = {};          // Where a debugger can read the bytes that the host cannot.
    };

    Arena();

    std::optional<Placement> place(MemoryKind kind, uint64_t size, uint64_t alignment);
    void reclaim(const Placement& placement);

    // Inaccessible to the host.
    const Range device_space;

    // Never unmapped, so a kernel that races with a free cannot crash the process.
    const Range backing_space;

  private:
    void add_alias(Placement& placement, uint64_t size, bool constant);
    void remove_alias(const Placement& placement);
    void return_idle_pages();

    FreeRanges device_addresses_, constant_addresses_, backing_;
    uint64_t idle_bytes_ = 0;
    unsigned large_allocations_ = 0, aliases_ = 0;
};

}  // namespace cudaemu
