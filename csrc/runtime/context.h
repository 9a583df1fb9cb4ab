// Devices, their contexts, and which one each host thread is using.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/settings.h"

namespace cudaemu {

class Stream;

constexpr int kMaxDevices = 16;

// The state of one device as a program sees it. A Context is never deleted, so references to it stay good.
class Context {
  public:
    explicit Context(int device);

    int device() const { return device_; }

    // Unique in the process, and new after each reset: the key for state that a reset discards.
    uint64_t id() const { return id_; }

    // Waits for all of its work, then throws its fault if it has one.
    void synchronize();

    // Only waits.
    void finish_work();

    // Stops its work, and discards its memory, streams, limits and fault.
    void reset();

    // A fault stops the context's work, and sticks. The first one wins: this is false for the others.
    bool fail(const Error& fault);
    bool failed() const { return failed_.load(std::memory_order_acquire); }
    cudaError_t status() const;
    void check() const;

    // Drops the work that was queued behind a fault, and forgets the fault. Memory and modules stay.
    void recover();

    void set_flags(unsigned flags);
    unsigned flags() const { return flags_; }

    void enable_peer_access(int peer);
    void disable_peer_access(int peer);
    bool can_reach(int device) const { return device == device_ || (peers_ >> device & 1); }

    // The runtime API has chosen this primary context, which keeps it alive whatever the driver API releases.
    std::atomic<bool> used_by_runtime = false;

    Limits limits;
    const std::shared_ptr<Stream> legacy_stream;

  private:
    const int device_;
    std::atomic<uint64_t> id_;
    std::atomic<unsigned> flags_ = 0;
    std::atomic<uint32_t> peers_ = 0;
    std::atomic<bool> failed_ = false;
    mutable std::mutex mutex_;
    std::optional<Error> fault_;
};

// These throw cudaErrorInvalidDevice.
void check_device(int device);
Context& primary_context(int device);

// As "0000:01:00.0", and back.
std::string pci_bus_id(int device);
int device_at(const char* pci_bus_id);

// The context that this thread has chosen, or null.
Context* bound_context();
void bind_context(Context* context);

// Binds the device's primary context, as the runtime API does.
void choose_device(int device);

// This thread's context: device 0's primary one, unless it has chosen another. It may have failed.
Context& current_context();

// The same, for calls that a host function may not make.
Context& calling_context();

// The same, for calls that a sticky error stops: it throws that error.
Context& working_context();

// Marks the thread that runs host functions, on which CUDA calls are cudaErrorNotPermitted.
void forbid_calls_on_this_thread();

// True in a child that was forked after CUDA was first used. Calls fail there, as with a GPU.
bool in_forked_child();
void check_process();

}  // namespace cudaemu
