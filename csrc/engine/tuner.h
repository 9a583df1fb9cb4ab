// Chooses the code for a kernel and block shape.
//
// A kernel starts on quick code. Once it has run for about as long as optimising would take, it is optimised. As it
// goes on running, further variants are compiled and raced against the best so far, on the launches' own blocks.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/abi.h"
#include "engine/environment.h"

namespace cudaemu::engine {

class Tuner {
  public:
    Tuner(CodeSource& source, std::string kernel, Dim3 block, bool checked);

    // Makes sure that there is some code. Throws if the kernel cannot be compiled.
    void load();

    const abi::KernelCode& best() const { return *best_.load(std::memory_order_acquire); }
    const abi::KernelCode* for_debugger() const { return for_debugger_; }  // Or null.
    bool racing() const { return challenger_.load(std::memory_order_relaxed) != nullptr; }
    bool settled() const { return settled_.load(std::memory_order_relaxed); }

    // The code for a worker's next run of blocks, and how long that took.
    const abi::KernelCode& pick(unsigned worker);
    void record(unsigned worker, const abi::KernelCode& code, uint64_t blocks, uint64_t nanoseconds);

    // Compiles the next variant, if the time spent so far and the `expected` nanoseconds still to come justify it.
    void improve(uint64_t expected);

    // A block runs to its end on the code that it started with. So optimise now if one looks like taking long.
    void anticipate(std::span<const std::byte> parameters, uint64_t threads);

    // As last measured; zero if the current tier has not been timed.
    std::atomic<float> nanoseconds_per_block = 0;

  private:
    struct Sample {
        const abi::KernelCode* code;
        double per_block;
        uint64_t nanoseconds;
    };
    struct Track {
        const abi::KernelCode* warm = nullptr;  // The code that has had the first run of its turn.
        std::optional<Sample> unpaired;
    };
    struct Heat {
        double ratio;  // The challenger's time over the champion's.
        uint64_t nanoseconds;
    };

    void restore();
    void judge();
    void save();
    std::string variant(size_t candidate) const;

    CodeSource& source_;
    const std::string kernel_, mode_, shape_;
    std::atomic<const abi::KernelCode*> best_ = nullptr, challenger_ = nullptr, quick_ = nullptr;
    const abi::KernelCode* for_debugger_ = nullptr;
    std::atomic<bool> settled_ = false, optimised_ = false;
    std::atomic<uint64_t> spent_ = 0;

    std::mutex compiling_;  // Held while code is loaded. It guards these:
    std::vector<std::string> candidates_;
    uint64_t compile_time_ = 0, next_compile_time_ = 0;
    size_t saved_ = 0;

    std::mutex mutex_;  // Guards the race:
    size_t tried_ = 0, winner_ = 0;
    std::vector<Track> tracks_;  // By worker.
    std::vector<Heat> heats_;
    uint64_t coin_ = 1;
};

}  // namespace cudaemu::engine
