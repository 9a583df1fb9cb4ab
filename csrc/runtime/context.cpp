#include "runtime/context.h"

#include <pthread.h>

#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "checks/checker.h"
#include "runtime/capture.h"
#include "runtime/memory.h"
#include "runtime/observer.h"
#include "runtime/profile.h"
#include "runtime/scheduler.h"
#include "runtime/stream.h"

namespace cudaemu {
namespace {

constexpr unsigned kScheduleFlags = 7, kAllDeviceFlags = 0xff;

std::atomic<uint64_t> next_id = 1;
std::atomic<bool> forked = false;
thread_local Context* bound = nullptr;
thread_local bool calls_forbidden = false;

}  // namespace

Context::Context(int device) : legacy_stream(std::make_shared<Stream>(*this, 0, 0)), device_(device), id_(next_id++) {}

void Context::synchronize() {
    check_process();
    Capture::check_synchronization(*this);
    finish_work();
    check();
}

void Context::finish_work() {
    if (const TaskPtr end = Stream::end_of_work(*this)) wait_for(*end);
    collect_finished_work();
    for (Observer* observer : observers()) observer->synchronized(*this, nullptr, nullptr);
}

void Context::reset() {
    check_process();
    Capture::abandon_all(*this);
    finish_work();
    for (Observer* observer : observers()) observer->resetting(*this);
    withdraw_all(*this);
    release_all(*this);
    limits.reset();
    flags_ = peers_ = 0;
    id_ = next_id++;
    recover();
}

bool Context::fail(const Error& fault) {
    {
        const std::lock_guard lock(mutex_);
        if (fault_) return false;
        fault_ = fault;
        failed_ = true;
    }
    cancel(*this);
    return true;
}

cudaError_t Context::status() const {
    const std::lock_guard lock(mutex_);
    return fault_ ? fault_->code() : cudaSuccess;
}

void Context::check() const {
    if (!failed()) return;
    const std::lock_guard lock(mutex_);
    if (fault_) throw *fault_;
}

void Context::recover() {
    check_process();
    if (!failed()) return;
    finish_work();
    const std::lock_guard lock(mutex_);
    fault_.reset();
    failed_ = false;
}

void Context::set_flags(unsigned flags) {
    require(flags <= kAllDeviceFlags && std::popcount(flags & kScheduleFlags) <= 1);
    flags_ = flags;
}

void Context::enable_peer_access(int peer) {
    check_device(peer);
    require(peer != device_, cudaErrorPeerAccessUnsupported);
    require(!(peers_.fetch_or(1u << peer) >> peer & 1), cudaErrorPeerAccessAlreadyEnabled);
}

void Context::disable_peer_access(int peer) {
    check_device(peer);
    require(peers_.fetch_and(~(1u << peer)) >> peer & 1, cudaErrorPeerAccessNotEnabled);
}

void check_device(int device) { require(device >= 0 && device < device_count(), cudaErrorInvalidDevice); }

Context& primary_context(int device) {
    check_process();
    check_device(device);
    static const auto contexts = [] {
        // A bad setting shows in the first call, not in the middle of a kernel.
        current_profile(), thread_count(), padded_bounds();
        checks::start_from_environment();
        pthread_atfork(nullptr, nullptr, [] { forked = true; });
        std::atexit(abandon_work);
        std::array<Context*, kMaxDevices> all = {};
        for (int index = 0; index < device_count(); ++index) all[index] = new Context(index);
        return all;
    }();
    return *contexts[device];
}

std::string pci_bus_id(int device) {
    check_device(device);
    char text[32];
    std::snprintf(text, sizeof text, "0000:%02X:00.0", device + 1);
    return text;
}

int device_at(const char* pci_bus_id) {
    unsigned domain = 0, bus = 0, slot = 0;
    if (std::sscanf(&deref(pci_bus_id), "%x:%x:%x", &domain, &bus, &slot) != 3) {
        require(std::sscanf(pci_bus_id, "%x:%x", &bus, &slot) == 2);
        domain = 0;
    }
    require(domain == 0 && slot == 0, cudaErrorInvalidDevice);
    check_device(bus - 1);
    return bus - 1;
}

Context* bound_context() { return bound; }

void bind_context(Context* context) { bound = context; }

void choose_device(int device) {
    bound = &primary_context(device);
    bound->used_by_runtime = true;
}

Context& current_context() {
    check_process();
    if (bound == nullptr) choose_device(0);
    return *bound;
}

Context& calling_context() {
    require(!calls_forbidden, cudaErrorNotPermitted, "a host function or stream callback may not call CUDA");
    return current_context();
}

Context& working_context() {
    Context& context = calling_context();
    context.check();
    return context;
}

void forbid_calls_on_this_thread() { calls_forbidden = true; }

bool in_forked_child() { return forked.load(std::memory_order_relaxed); }

void check_process() {
    require(!in_forked_child(), cudaErrorInitializationError,
            "this process was forked from one that had used CUDA, so it cannot use CUDA, as with a GPU. Fork before "
            "the first CUDA call, or start a new program (in Python, multiprocessing's 'spawn' method).");
}

}  // namespace cudaemu
