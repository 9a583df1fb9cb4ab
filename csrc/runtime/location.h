// Where memory is, or should be.
#pragma once

#include "runtime/context.h"

namespace cudaemu {

// Laid out as cudaMemLocation.
struct Location {
    enum class Type : int { none, device, host, host_numa, host_numa_current };

    Type type = Type::none;
    int id = 0;

    bool operator==(const Location&) const = default;
    bool is_device() const { return type == Type::device; }

    void check() const {
        require(type >= Type::device && type <= Type::host_numa_current);
        if (is_device()) check_device(id);
    }
};

}  // namespace cudaemu
