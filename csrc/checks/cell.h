// What shadow memory remembers of an access: when, at which instruction, and by which thread.
#pragma once

#include <cstdint>
#include <string>

#include "engine/abi.h"

namespace cudaemu::checks {

// A moment in the life of one block, copy or host access. Each has stamps of its own, in rising order.
using Stamp = uint64_t;

// From the top: a stamp, a source's number, and a thread's rank in its block. Zero is no access.
using Cell = uint64_t;

constexpr unsigned kThreadBits = 10, kSourceBits = 16, kStampShift = kThreadBits + kSourceBits;
constexpr Cell kThreadMask = (1 << kThreadBits) - 1, kWarpMask = kThreadMask & ~Cell{31};
constexpr Cell kSourceMask = ((1 << kSourceBits) - 1) << kThreadBits;

inline Cell cell_of(Stamp stamp, uint32_t source = 0, uint32_t thread = 0) {
    return stamp << kStampShift | source << kThreadBits | thread;
}
inline Stamp stamp_of(Cell cell) { return cell >> kStampShift; }
inline uint32_t thread_of(Cell cell) { return cell & kThreadMask; }
inline uint32_t source_number(Cell cell) { return (cell & kSourceMask) >> kThreadBits; }

// The earlier accesses that are plainly ordered before the present one, in a form that vectors can test.
struct Frontier {
    Cell horizon = 1;  // All below this.
    // The present block's latest stamps start at `own`. These are lengths from there:
    Cell own = 0;
    Cell for_block = 0, for_warp = 0, for_thread = 0;

    bool settles(Cell earlier, Cell present) const {
        const Cell age = earlier - own, difference = earlier ^ present;
        const Cell in_warp = (difference & kThreadMask) == 0 ? for_thread : for_warp;
        return (earlier < horizon) | (age < ((difference & kWarpMask) == 0 ? in_warp : for_block));
    }

    // Whether it is another block's, or another launch's, and may matter.
    bool is_foreign(Cell earlier) const { return (earlier >= horizon) & (earlier - own >= for_thread); }
};

// An instruction, as it outlives its kernel's code. Number 0 stands for copies and the host, and for any instructions
// beyond the most that a cell can name.
struct Source {
    std::string stack;
    engine::abi::SiteKind kind = engine::abi::SiteKind::load;
    bool strong = false, within_block = false;

    auto operator<=>(const Source&) const = default;
};

uint32_t number_of(const Source& source);
const Source& source_of(Cell cell);

}  // namespace cudaemu::checks
