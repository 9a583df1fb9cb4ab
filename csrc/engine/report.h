// The words for a fault: what happened, where in the source, and to which thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/block.h"

namespace cudaemu::engine {

// With no file, `line` is a line of the PTX, or 0 if nothing is known.
struct Frame {
    std::string function, file;
    unsigned line = 0;

    // Empty if the source is not at hand.
    std::string text() const;
    std::string file_name() const;
};

// From a Site's stack, innermost first.
std::vector<Frame> parse_frames(std::string_view stack);

// "  in FUNCTION at FILE:LINE, block (..) thread (..)" and the text of that line, then the same for each caller.
std::string describe(const std::vector<Frame>& frames, const std::optional<ThreadId>& id);

// Makes a source known that is in no file. Its name ends in "#" and a key, which reports leave out.
void remember_source(const std::string& name, const std::string& text);

// One thread at one instruction.
struct Place {
    const BlockState& block;
    const abi::Site& site;
    uint64_t gang;
    uint32_t lane;

    std::string describe() const;

    [[noreturn]] void fail(FaultKind kind, std::string_view label, std::string_view what) const;
};

}  // namespace cudaemu::engine
