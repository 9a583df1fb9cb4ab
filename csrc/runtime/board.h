// Where work that is ready to run is posted. Threads join and leave it without a lock, however many they are.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "runtime/threading.h"
#include "runtime/work.h"

namespace cudaemu {

// Posting, closing and freeing need the caller's lock.
class Board {
  public:
    static constexpr unsigned kNotices = 64;

    // What one thread remembers: the round in which it last found each notice drained, and whose turn is next.
    struct Visitor {
        unsigned worker;
        unsigned next = 0;
        std::array<uint64_t, kNotices> drained_in = {};
    };

    struct Outcome {
        Progress progress;
        unsigned notice;
        bool worth_sharing;
    };

    bool empty() const { return open_.load() == 0; }
    bool full() const { return ~taken_ == 0; }
    bool crowded() const { return std::popcount(open_.load()) > 1; }

    unsigned next_notice() const { return std::countr_one(taken_); }
    void post(Work& work, int priority);
    void close(unsigned notice);

    // Calls `freed(notice)` for each closed notice that the last thread has now left.
    template <class Freed>
    void sweep(Freed freed) {
        for (uint64_t closed = taken_ & ~open_.load(); closed != 0; closed &= closed - 1) {
            const unsigned notice = std::countr_zero(closed);
            if (notices_[notice].visitors.load() != kClosed) continue;
            taken_ &= ~(uint64_t{1} << notice);
            freed(notice);
        }
    }

    // Gives a turn to the next notice that has something for this visitor. False if none has.
    bool visit(Visitor& visitor, bool may_compile, Outcome& outcome);

    uint64_t open_notices() const { return open_.load(); }

    // Safe in a signal handler.
    void interrupt(uint64_t notices);

  private:
    static constexpr uint32_t kClosed = 1u << 31;

    struct alignas(kCacheLine) Notice {
        std::atomic<uint32_t> visitors = kClosed;
        std::atomic<uint64_t> round = 0;  // Advances whenever there may be more to do.
        Work* work = nullptr;
        int slices = 1;

        bool enter() { return !(visitors.fetch_add(1) & kClosed) || (leave(), false); }
        void leave() { visitors.fetch_sub(1); }
    };

    std::array<Notice, kNotices> notices_;
    alignas(kCacheLine) std::atomic<uint64_t> open_ = 0;
    uint64_t taken_ = 0;
};

}  // namespace cudaemu
