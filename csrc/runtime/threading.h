// Ways for threads to wait that suit waits of a microsecond, where a condition variable's round trip takes tens.
#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

namespace cudaemu {

using Clock = std::chrono::steady_clock;

constexpr size_t kCacheLine = 64;

inline void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

class alignas(kCacheLine) SpinLock {
  public:
    void lock() {
        while (held_.exchange(true, std::memory_order_acquire))
            for (unsigned spins = 0; held_.load(std::memory_order_relaxed); ++spins)
                spins < kSpinsBeforeYield ? relax() : void(sched_yield());
    }
    void unlock() { held_.store(false, std::memory_order_release); }

  private:
    static constexpr unsigned kSpinsBeforeYield = 200;
    std::atomic<bool> held_ = false;
};

// False if `condition` stayed false for all of `limit`.
template <class Condition>
bool spin_until(Condition condition, Clock::duration limit) {
    constexpr int kSpinsPerClockReading = 128;
    for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
        for (int spins = 0; spins < kSpinsPerClockReading; ++spins) {
            if (condition()) return true;
            relax();
        }
        sched_yield();  // The thread that we wait for may be waiting for this CPU.
    }
    return false;
}

// Wakes sleeping threads, at the cost of one load when there are none. Make the condition true, then ring.
class alignas(kCacheLine) Bell {
  public:
    // Safe in a signal handler.
    void ring() {
        if (armed_.load() && armed_.exchange(false)) wake();
    }

    // May return early. A zero `limit` is none.
    template <class Condition>
    void sleep_unless(Condition condition, Clock::duration limit = {}) {
        const uint32_t rings = rings_.load();
        armed_.store(true);
        if (!condition()) sleep(rings, limit);
    }

  private:
    void wake();
    void sleep(uint32_t rings, Clock::duration limit);

    std::atomic<uint32_t> rings_ = 0;
    std::atomic<bool> armed_ = false;
};

// A detached thread that leaves the program's signals to the program's threads.
void start_thread(const char* name, std::function<void()> body);

}  // namespace cudaemu
