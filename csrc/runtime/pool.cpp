#include "runtime/pool.h"

#include <map>
#include <tuple>

#include "runtime/allocation.h"
#include "runtime/capture.h"
#include "runtime/graph_memory.h"
#include "runtime/observer.h"
#include "runtime/stream.h"

namespace cudaemu {
namespace {

constexpr int kReadWrite = 3;

// A GPU reuses memory whose free is queued; cudaemu cannot. Past this much of it, an allocation waits for the frees.
constexpr uint64_t kMaxQueuedFrees = 128 << 20;

std::atomic<uint64_t> queued_frees = 0;

struct Slot {
    std::shared_ptr<Pool> standard, current;
};

struct Slots {
    std::mutex mutex;
    std::map<std::tuple<Location::Type, int, PoolType>, Slot> all;

    Slot& at(Location location, PoolType type) {
        if (location.type == Location::Type::host || location.type == Location::Type::none) location.id = 0;
        Slot& slot = all[{location.type, location.id, type}];
        if (!slot.standard) slot.current = slot.standard = Pool::create({type, 0, location, nullptr, 0, {}});
        return slot;
    }
};

Slots& slots() {
    static Slots& slots = *new Slots;
    return slots;
}

MemoryKind kind_of(const PoolProperties& properties) {
    if (properties.type == PoolType::managed) return MemoryKind::managed;
    return properties.location.is_device() ? MemoryKind::device : MemoryKind::pinned;
}

}  // namespace

std::shared_ptr<Pool> Pool::create(const PoolProperties& properties) {
    require(properties.type == PoolType::pinned || properties.type == PoolType::managed);
    if (properties.type == PoolType::pinned || properties.location.type != Location::Type::none)
        properties.location.check();
    auto pool = std::make_shared<Pool>(properties);
    publish(pool);
    return pool;
}

std::shared_ptr<Pool> Pool::standard(Location location, PoolType type) {
    const std::lock_guard lock(slots().mutex);
    return slots().at(location, type).standard;
}

std::shared_ptr<Pool> Pool::current(Location location, PoolType type) {
    const std::lock_guard lock(slots().mutex);
    return slots().at(location, type).current;
}

void Pool::make_current(Location location, PoolType type) {
    const std::lock_guard lock(slots().mutex);
    Slot& slot = slots().at(location, type);
    require(properties_.location == slot.standard->properties_.location && properties_.type == type);
    slot.current = shared_from_this();
}

void Pool::destroy() {
    const std::lock_guard lock(slots().mutex);
    Slot& slot = slots().at(properties_.location, properties_.type);
    require(slot.standard.get() != this, cudaErrorInvalidValue, "a default pool cannot be destroyed");
    if (slot.current.get() == this) slot.current = slot.standard;
    withdraw(*this);
}

uint64_t Pool::allocate(uint64_t size, Stream& stream) {
    if (size == 0) return 0;
    const Location location = properties_.location;
    const bool elsewhere = location.is_device() && location.id != stream.context().device();
    Context& context = elsewhere ? primary_context(location.id) : stream.context();
    if (stream.capturing()) {
        const CommandPtr command = make_graph_allocation(context, peers_, size);
        stream.submit(command);
        return allocation_of(*command).address;
    }

    const uint64_t limit = properties_.max_size ? round_up(properties_.max_size, Usage::kReservationUnit) : UINT64_MAX;
    const auto fits = [&] { return size <= limit - std::min(limit, usage_.figures().used); };
    if (queued_frees > kMaxQueuedFrees || (queued_frees != 0 && (!fits() || size > memory_info(context.device()).free)))
        stream.synchronize();
    require(fits(), cudaErrorMemoryAllocation);

    const auto allocation = cudaemu::allocate(context, kind_of(properties_), size, {.peers = peers_});
    usage_.add(size);
    allocation->pool = handle();
    allocation->owner = std::shared_ptr<void>(
        this, [pool = shared_from_this(), size](void*) { pool->usage_.remove(size, pool->release_threshold_); });
    return allocation->address;
}

void Pool::get(PoolAttribute attribute, void* value) const {
    require(value != nullptr && attribute >= PoolAttribute::follow_event_dependencies &&
            attribute <= PoolAttribute::used_peak);
    const int index = static_cast<int>(attribute) - 1;
    if (attribute < PoolAttribute::release_threshold) {
        *static_cast<int*>(value) = reuse_policies_[index];
        return;
    }
    const Usage::Figures now = usage_.figures();
    const uint64_t wide[] = {release_threshold_, now.reserved, now.reserved_peak, now.used, now.used_peak};
    *static_cast<uint64_t*>(value) = wide[index - reuse_policies_.size()];
}

void Pool::set(PoolAttribute attribute, const void* value) {
    require(value != nullptr && attribute >= PoolAttribute::follow_event_dependencies);
    if (attribute < PoolAttribute::release_threshold) {
        reuse_policies_[static_cast<int>(attribute) - 1] = *static_cast<const int*>(value) != 0;
    } else if (const uint64_t number = *static_cast<const uint64_t*>(value);
               attribute == PoolAttribute::release_threshold) {
        release_threshold_ = number;
    } else {
        require(number == 0 && (attribute == PoolAttribute::reserved_peak || attribute == PoolAttribute::used_peak));
        attribute == PoolAttribute::used_peak ? usage_.reset_used_peak() : usage_.reset_reserved_peak();
    }
}

void Pool::set_access(std::span<const Access> accesses) {
    for (const Access& access : accesses) {
        require(access.location.is_device() && (access.flags == 0 || access.flags == kReadWrite));
        access.location.check();
        require(access.flags == kReadWrite || access.location != properties_.location, cudaErrorInvalidDevice);
        const uint32_t bit = 1u << access.location.id;
        access.flags == kReadWrite ? peers_->fetch_or(bit) : peers_->fetch_and(~bit);
    }
}

int Pool::access(Location location) const {
    location.check();
    return location == properties_.location || (location.is_device() && (*peers_ >> location.id & 1)) ? kReadWrite : 0;
}

uint64_t allocate_async(uint64_t size, Stream& stream) {
    return Pool::current({Location::Type::device, stream.context().device()})->allocate(size, stream);
}

void free_async(uint64_t address, Stream& stream) {
    if (address == 0) return;
    if (stream.capturing()) return stream.submit(make_graph_free(address));
    const auto allocation =
        find_freeable(address, "cudaFreeAsync", {MemoryKind::device, MemoryKind::managed, MemoryKind::pinned});
    const bool from_pool = allocation->peers != nullptr;
    require(from_pool || allocation->kind != MemoryKind::managed, cudaErrorNotSupported,
            "managed memory needs cudaFree");
    require(from_pool || allocation->kind != MemoryKind::pinned, cudaErrorInvalidValue,
            "pinned memory needs cudaFreeHost");
    const auto free = [allocation] {
        queued_frees -= allocation->size;
        is_graph_memory(*allocation) ? free_graph_memory(*allocation) : void(release(*allocation));
    };
    for (Observer* observer : observers()) observer->dooming(*allocation);
    allocation->doomed = true;
    queued_frees += allocation->size;
    try {
        stream.submit(make_device_call(free, true));
    } catch (...) {
        allocation->doomed = false;
        queued_frees -= allocation->size;
        throw;
    }
}

}  // namespace cudaemu
