// Hands out the numbers below some total to workers.
//
// Each worker has a share of its own, so that in launch after launch it works on the same memory. When that is gone,
// it takes from the others'.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace cudaemu::engine {

struct Span {
    uint64_t begin = 0, end = 0;

    uint64_t size() const { return end - begin; }
};

class Shares {
  public:
    Shares(uint64_t total, unsigned count) : count_(static_cast<unsigned>(std::min<uint64_t>(count, total))) {
        if (count_ > 1) others_ = std::make_unique<Share[]>(count_ - 1);
        for (unsigned index = 0; index < count_; ++index) {
            share(index).next = total / count_ * index;
            share(index).end = index + 1 == count_ ? total : total / count_ * (index + 1);
        }
    }

    // At most `most` numbers; none if all are taken. A share's last numbers go out in ever smaller spans, down to
    // `least`, so that workers finish together. A short share stays whole: its memory is in its owner's cache.
    Span take(unsigned worker, uint64_t least, uint64_t most) {
        for (unsigned step = 0; step < count_; ++step) {
            Share& from = share((worker + step) % count_);
            const uint64_t seen = from.next.load(std::memory_order_relaxed);
            if (seen >= from.end) continue;
            const uint64_t left = from.end - seen;
            uint64_t size = std::min(left < 2 * least ? left : left / 2, most);
            if (size > kRounding && size < left) size -= size % kRounding;
            const uint64_t begin = from.next.fetch_add(size, std::memory_order_relaxed);
            if (begin < from.end) return {begin, std::min(begin + size, from.end)};
        }
        return {};
    }

  private:
    static constexpr uint64_t kRounding = 16;  // Gangs may span this many blocks.

    struct Share {
        std::atomic<uint64_t> next;
        uint64_t end;
        char own_cache_line[112];
    };

    Share& share(unsigned index) { return index == 0 ? first_ : others_[index - 1]; }

    const unsigned count_;
    std::unique_ptr<Share[]> others_;
    Share first_;
};

}  // namespace cudaemu::engine
