// The accounts of a pool: what its allocations use, and what a GPU would have reserved for them.
#pragma once

#include <algorithm>
#include <mutex>

#include "runtime/ranges.h"

namespace cudaemu {

class Usage {
  public:
    static constexpr uint64_t kReservationUnit = 32 << 20;

    struct Figures {
        uint64_t used, used_peak, reserved, reserved_peak;
    };

    void add(uint64_t size) {
        const std::lock_guard lock(mutex_);
        now_.used += size;
        now_.reserved = std::max(now_.reserved, round_up(now_.used, kReservationUnit));
        now_.used_peak = std::max(now_.used_peak, now_.used);
        now_.reserved_peak = std::max(now_.reserved_peak, now_.reserved);
    }

    // Of what is then unused, up to `keep` bytes stay reserved.
    void remove(uint64_t size, uint64_t keep) {
        const std::lock_guard lock(mutex_);
        now_.used -= size;
        now_.reserved = round_up(std::max(now_.used, std::min(now_.reserved, keep)), kReservationUnit);
    }

    void reset_used_peak() {
        const std::lock_guard lock(mutex_);
        now_.used_peak = now_.used;
    }

    void reset_reserved_peak() {
        const std::lock_guard lock(mutex_);
        now_.reserved_peak = now_.reserved;
    }

    Figures figures() const {
        const std::lock_guard lock(mutex_);
        return now_;
    }

  private:
    mutable std::mutex mutex_;
    Figures now_ = {};
};

}  // namespace cudaemu
