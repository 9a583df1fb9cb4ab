#include "runtime/driver_contexts.h"

#include "engine/per_thread.h"

#include <map>
#include <mutex>
#include <vector>

namespace cudaemu {
namespace {

struct Record {
    Context* context;
    bool alive = false;
    int retains = 0;
};

std::atomic<bool> initialised = false;
std::mutex mutex;
std::vector<Context*>& below_current() { return engine::per_thread<std::vector<Context*>>(); }

// Needs the lock.
std::map<const void*, Record>& records() {
    static auto& all = *new auto([] {
        std::map<const void*, Record> primaries;
        for (int device = 0; device < device_count(); device++)
            primaries[&primary_context(device)] = {&primary_context(device)};
        return primaries;
    }());
    return all;
}

Record& record_of(const void* handle) {
    const auto found = records().find(handle);
    require(found != records().end(), cudaErrorDeviceUninitialized,
            handle ? "that is not a context" : "no context is current on this thread: call cuCtxSetCurrent first");
    return found->second;
}

Context& known_context(const void* handle) {
    const std::lock_guard lock(mutex);
    return *record_of(handle).context;
}

void end(Context& context) {
    context.reset();
    context.used_by_runtime = false;
    const std::lock_guard lock(mutex);
    record_of(&context).alive = false;
}

}  // namespace

void initialise_driver() {
    primary_context(0);
    initialised = true;
}

void require_driver() {
    check_process();
    if (initialised) return;
    bool used = false;
    for (int device = 0; device < device_count(); device++) used |= primary_context(device).used_by_runtime;
    require(used, cudaErrorInitializationError, "call cuInit first");
    initialised = true;
}

Context& find_context(const void* handle) {
    Context& context = known_context(handle ? handle : bound_context());
    require(is_active(context), cudaErrorContextIsDestroyed);
    return context;
}

bool is_active(const Context& context) {
    const std::lock_guard lock(mutex);
    return context.used_by_runtime || record_of(&context).alive;
}

Context& create_context(int device, unsigned flags) {
    check_device(device);
    auto context = std::make_unique<Context>(device);
    context->set_flags(flags);
    {
        const std::lock_guard lock(mutex);
        records()[context.get()] = {context.get(), true};
    }
    push_context(context.get());
    return *context.release();
}

void destroy_context(const void* handle) {
    require(handle != nullptr);
    Context& context = find_context(handle);
    require(&context != &primary_context(context.device()), cudaErrorDeviceUninitialized,
            "a primary context is released, not destroyed");
    end(context);
    if (bound_context() == &context) pop_context();
}

Context& retain_primary_context(int device) {
    Context& context = primary_context(device);
    const std::lock_guard lock(mutex);
    record_of(&context).retains++;
    record_of(&context).alive = true;
    return context;
}

void release_primary_context(int device) {
    Context& context = primary_context(device);
    {
        const std::lock_guard lock(mutex);
        int& retains = record_of(&context).retains;
        require(retains > 0, cudaErrorDeviceUninitialized);
        if (--retains > 0 || context.used_by_runtime) return;
    }
    end(context);
}

void reset_primary_context(int device) { end(primary_context(device)); }

void push_context(const void* handle) {
    require(handle != nullptr);
    Context& context = known_context(handle);
    if (bound_context()) below_current().push_back(bound_context());
    bind_context(&context);
}

Context* pop_context() {
    Context* popped = bound_context();
    require(popped != nullptr, cudaErrorDeviceUninitialized);
    bind_context(below_current().empty() ? nullptr : below_current().back());
    if (!below_current().empty()) below_current().pop_back();
    return popped;
}

void set_current_context(const void* handle) {
    if (handle)
        bind_context(&known_context(handle));
    else if (bound_context())
        pop_context();
}

}  // namespace cudaemu
