// The words for a fault: what happened, where in the source, and to which thread.
#pragma once

#include <string>
#include <string_view>

#include "engine/block.h"

namespace cudaemu::engine {

// One thread at one instruction.
struct Place {
    const BlockState& block;
    const abi::Site& site;
    uint64_t gang;
    uint32_t lane;

    // "  in FUNCTION at FILE:LINE, block (..) thread (..)", then a line for each caller.
    std::string describe() const;

    [[noreturn]] void fail(FaultKind kind, std::string_view label, std::string_view what) const;
};

}  // namespace cudaemu::engine
