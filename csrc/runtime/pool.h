// Stream-ordered allocation.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "runtime/handle.h"
#include "runtime/location.h"
#include "runtime/usage.h"

namespace cudaemu {

// Numbered as cudaMemAllocationType and cudaMemPoolAttr are.
enum class PoolType : int { pinned = 1, managed };
enum class PoolAttribute : int {
    follow_event_dependencies = 1,
    allow_opportunistic,
    allow_internal_dependencies,
    release_threshold,
    reserved,
    reserved_peak,
    used,
    used_peak,
};

// Laid out as cudaMemPoolProps and cudaMemAccessDesc.
struct PoolProperties {
    PoolType type;
    int handle_types;
    Location location;
    void* security_attributes;
    uint64_t max_size;
    uint8_t reserved[56];
};

struct Access {
    Location location;
    int flags;
};

class Pool : public Object, public std::enable_shared_from_this<Pool> {
  public:
    // These give published pools.
    static std::shared_ptr<Pool> create(const PoolProperties& properties);
    static std::shared_ptr<Pool> standard(Location location, PoolType type = PoolType::pinned);
    static std::shared_ptr<Pool> current(Location location, PoolType type = PoolType::pinned);

    explicit Pool(const PoolProperties& properties) : properties_(properties) {}

    void make_current(Location location, PoolType type = PoolType::pinned);

    // Its allocations stay good.
    void destroy();

    uint64_t allocate(uint64_t size, Stream& stream);
    void trim(uint64_t keep) { usage_.remove(0, keep); }

    // The first three attributes are an int, and the others have 64 bits.
    void get(PoolAttribute attribute, void* value) const;
    void set(PoolAttribute attribute, const void* value);

    void set_access(std::span<const Access> accesses);
    int access(Location location) const;

  private:
    const PoolProperties properties_;
    Usage usage_;
    std::atomic<uint64_t> release_threshold_ = 0;
    std::array<std::atomic<int>, 3> reuse_policies_ = {1, 1, 1};
    const std::shared_ptr<std::atomic<uint32_t>> peers_ = std::make_shared<std::atomic<uint32_t>>(0);
};

inline std::shared_ptr<Pool> find_pool(const void* handle) { return from_handle<Pool>(handle, cudaErrorInvalidValue); }

// From the current pool of the stream's device.
uint64_t allocate_async(uint64_t size, Stream& stream);
void free_async(uint64_t address, Stream& stream);

}  // namespace cudaemu
