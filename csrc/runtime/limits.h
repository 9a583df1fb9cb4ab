// The values of cudaDeviceSetLimit.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace cudaemu {

// Numbered as cudaLimit and CUlimit are.
enum class Limit : int {
    stack_size,
    printf_fifo_size,
    malloc_heap_size,
    synchronization_depth,
    pending_launch_count,
    l2_fetch_granularity,
    persisting_l2_size,
};

class Limits {
  public:
    Limits() { reset(); }

    size_t get(Limit limit) const;
    void set(Limit limit, size_t value);

    // From now on `limit` cannot be set: a kernel that uses printf or malloc has been launched.
    void freeze(Limit limit);

    void reset();

  private:
    std::array<std::atomic<size_t>, 7> values_;
    std::atomic<unsigned> frozen_;
};

}  // namespace cudaemu
