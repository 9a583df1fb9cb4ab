// A line on the terminal for a launch that takes long enough to wonder about.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace cudaemu {

class LaunchProgress {
  public:
    // Any worker may call this between time slices. True once a second after the first two, if stderr is a terminal.
    bool due();

    void show(std::string_view kernel, uint64_t blocks_done, uint64_t blocks);

    // Leaves nothing behind.
    void erase();

  private:
    // In milliseconds. The clock starts at the first pause, so that short launches never read it.
    std::atomic<int64_t> start_ = 0, next_ = 0;
    std::atomic<bool> shown_ = false;
};

}  // namespace cudaemu
