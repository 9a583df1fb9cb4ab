#include "runtime/observer.h"

#include <array>
#include <atomic>
#include <mutex>

namespace cudaemu {
namespace {

std::array<Observer*, 16> subscribed;
std::atomic<size_t> count = 0;
std::mutex mutex;

}  // namespace

void subscribe(Observer& observer) {
    const std::lock_guard lock(mutex);
    subscribed.at(count) = &observer;
    ++count;
}

std::span<Observer* const> observers() { return {subscribed.data(), count.load(std::memory_order_acquire)}; }

}  // namespace cudaemu
