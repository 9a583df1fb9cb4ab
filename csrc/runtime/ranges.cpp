#include "runtime/ranges.h"

#include <algorithm>

namespace cudaemu {

std::optional<Range> FreeRanges::take_best(uint64_t size) {
    const auto free = by_size_.lower_bound({size, 0});
    if (free == by_size_.end()) return std::nullopt;
    return cut({free->second, free->first}, {free->second, size});
}

std::optional<Range> FreeRanges::take_next(uint64_t size) {
    for (const uint64_t from : {cursor_, uint64_t{0}}) {
        auto entry = by_start_.upper_bound(from);
        if (entry != by_start_.begin()) --entry;
        for (; entry != by_start_.end(); ++entry) {
            const Range free = {entry->first, entry->second}, wanted = {std::max(free.start, from), size};
            if (wanted.end() > free.end()) continue;
            cursor_ = wanted.end();
            return cut(free, wanted);
        }
    }
    return std::nullopt;
}

void FreeRanges::give(Range range) {
    if (const auto above = by_start_.find(range.end()); above != by_start_.end()) {
        range.size += above->second;
        erase({above->first, above->second});
    }
    if (const auto next = by_start_.upper_bound(range.start); next != by_start_.begin()) {
        const Range below = {std::prev(next)->first, std::prev(next)->second};
        if (below.end() == range.start) {
            erase(below);
            range = {below.start, below.size + range.size};
        }
    }
    insert(range);
}

Range FreeRanges::cut(Range free, Range wanted) {
    erase(free);
    insert({free.start, wanted.start - free.start});
    insert({wanted.end(), free.end() - wanted.end()});
    return wanted;
}

void FreeRanges::insert(Range range) {
    if (range.size == 0) return;
    by_start_.emplace(range.start, range.size);
    by_size_.emplace(range.size, range.start);
}

void FreeRanges::erase(Range range) {
    by_start_.erase(range.start);
    by_size_.erase({range.size, range.start});
}

}  // namespace cudaemu
