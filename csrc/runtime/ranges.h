// The free parts of a range of addresses.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace cudaemu {

constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

struct Range {
    uint64_t start = 0, size = 0;

    uint64_t end() const { return start + size; }
    bool holds(uint64_t address) const { return address - start < size; }
};

class FreeRanges {
  public:
    explicit FreeRanges(Range all) { give(all); }

    // The tightest fit, which keeps the memory in use compact.
    std::optional<Range> take_best(uint64_t size);

    // The first fit after the last one taken, which puts off the reuse of an address for as long as possible.
    std::optional<Range> take_next(uint64_t size);

    void give(Range range);

    template <class Visit>
    void for_each_at_least(uint64_t size, Visit visit) const {
        for (auto free = by_size_.lower_bound({size, 0}); free != by_size_.end(); ++free)
            visit(Range{free->second, free->first});
    }

  private:
    Range cut(Range free, Range wanted);
    void insert(Range range);
    void erase(Range range);

    std::map<uint64_t, uint64_t> by_start_;
    std::set<std::pair<uint64_t, uint64_t>> by_size_;
    uint64_t cursor_ = 0;
};

}  // namespace cudaemu
