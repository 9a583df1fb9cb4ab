#include "runtime/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "checks/checker.h"
#include "engine/address_map.h"
#include "runtime/arena.h"
#include "runtime/context.h"
#include "runtime/observer.h"
#include "runtime/profile.h"
#include "runtime/signals.h"
#include "runtime/threading.h"

namespace cudaemu {
namespace {

// Of a larger allocation only the two ends are garbage, so that what a program never touches takes no memory.
constexpr uint64_t kGarbageAtEachEnd = 8 << 20;

constexpr size_t kRememberedFrees = 1024;
constexpr uint64_t kNearby = 1 << 20;
constexpr uint64_t kNullPage = 1 << 16;

// A reader takes only its own stripe, so the workers of a launch share no cache line. A writer takes them all.
class StripedLock {
  public:
    SpinLock& for_reading() {
        static std::atomic<unsigned> threads = 0;
        thread_local const unsigned stripe = threads++;
        return stripes_[stripe % stripes_.size()];
    }
    void lock() {
        for (SpinLock& stripe : stripes_) stripe.lock();
    }
    void unlock() {
        for (SpinLock& stripe : stripes_) stripe.unlock();
    }

  private:
    std::vector<SpinLock> stripes_ = std::vector<SpinLock>(thread_count() + 1);
};

struct Entry {
    std::shared_ptr<Allocation> allocation;
    Arena::Placement placement;
};

struct Freed {
    Range range;
    std::string description;
};

Range device_space;

struct Table {
    Table() {
        device_space = arena.device_space;
        explain_host_dereferences();
    }

    // The last allocation that starts at or below `address`.
    const Entry* at_or_below(uint64_t address) const {
        const auto above = entries.upper_bound(address);
        return above == entries.begin() ? nullptr : &std::prev(above)->second;
    }

    StripedLock lock;
    std::map<uint64_t, Entry> entries;
    Arena arena;
    std::deque<Freed> freed;
    std::array<uint64_t, kMaxDevices> device_bytes = {};
    uint64_t host_bytes = 0, next_id = 1;
};

Table& table() {
    static Table& table = *new Table;
    return table;
}

// The heap has been counted whole.
bool takes_device_memory(MemoryKind kind) { return kind < MemoryKind::heap; }

bool can_reach(const Context& context, const Allocation& allocation) {
    return allocation.context == &context || allocation.host_visible() ||
           context.can_reach(allocation.context->device()) ||
           (allocation.peers && (*allocation.peers >> context.device() & 1));
}

// Where `address` lies in relation to `range`, which is `what`.
std::string relate(uint64_t address, Range range, const std::string& what) {
    if (range.holds(address)) return "at byte " + std::to_string(address - range.start) + " of " + what;
    if (address < range.start) return byte_count(range.start - address) + " before the start of " + what;
    return (address == range.end() ? "just" : byte_count(address - range.end())) + " past the end of " + what;
}

std::string relate(uint64_t address, const Allocation& allocation) {
    return relate(address, {allocation.address, allocation.size}, describe(allocation));
}

bool is_mapped(uint64_t address) {
    return msync(pointer_to(address / getpagesize() * getpagesize()), 1, MS_ASYNC) == 0;
}

void fill_with_garbage(std::byte* host, uint64_t size) {
    const uint64_t front = std::min(size, kGarbageAtEachEnd), back = std::min(size - front, kGarbageAtEachEnd);
    std::memset(host, kGarbage, front);
    std::memset(host + size - back, kGarbage, back);
}

// The middle of a large allocation is handed back to the system instead, so that it takes no memory until it is used.
void fill_with_zeros(std::byte* host, uint64_t size) {
    if (size <= 2 * kGarbageAtEachEnd) return void(std::memset(host, 0, size));
    const uint64_t page = getpagesize(), front = -address_of(host) % page, middle = (size - front) / page * page;
    std::memset(host, 0, front);
    madvise(host + front, middle, MADV_DONTNEED);
    std::memset(host + front + middle, 0, size - front - middle);
}

void check_room(const Table& all, int device, MemoryKind kind, uint64_t size) {
    const uint64_t capacity = current_profile().memory_bytes;
    if (takes_device_memory(kind) && size > capacity - std::min(capacity, all.device_bytes[device]))
        throw Error(cudaErrorMemoryAllocation);
    if (size > host_memory() - all.host_bytes)
        throw Error(cudaErrorMemoryAllocation,
                    "cannot allocate " + byte_count(size) + ": device memory is kept in this machine's " +
                        std::to_string(host_memory() >> 20) + " MiB, of which allocations hold " +
                        std::to_string(all.host_bytes >> 20));
}

// Needs the lock.
void insert(Table& all, const std::shared_ptr<Allocation>& allocation, const Arena::Placement& placement) {
    allocation->id = all.next_id++;
    all.entries.emplace(allocation->address, Entry{allocation, placement});
}

}  // namespace

std::shared_ptr<Allocation> allocate(Context& context, MemoryKind kind, uint64_t size, AllocationOptions options) {
    auto allocation = std::make_shared<Allocation>();
    allocation->size = size;
    allocation->kind = kind;
    allocation->context = &context;
    allocation->name = std::move(options.name);
    allocation->flags = options.flags;
    allocation->writable = kind != MemoryKind::constant;
    allocation->owner = std::move(options.owner);
    allocation->peers = std::move(options.peers);
    {
        Table& all = table();
        const std::lock_guard lock(all.lock);
        check_room(all, context.device(), kind, size);
        const auto placement = all.arena.place(kind, std::max<uint64_t>(size, 1), options.alignment);
        require(placement.has_value(), cudaErrorMemoryAllocation, "there is no room for more allocations");
        allocation->address = placement->address;
        allocation->host = static_cast<std::byte*>(pointer_to(placement->host));
        all.host_bytes += size;
        if (takes_device_memory(kind)) all.device_bytes[context.device()] += round_up(size, kPadding);
        insert(all, allocation, *placement);
    }
    for (Observer* observer : observers()) observer->allocated(*allocation);
    // CUDA does not promise it, but programs, NVIDIA's samples among them, count on managed memory starting as zero.
    if (kind == MemoryKind::managed && !checks::watches_initialization())
        fill_with_zeros(allocation->host, size);
    else
        fill_with_garbage(allocation->host, round_up(size, kPadding));
    return allocation;
}

std::shared_ptr<Allocation> adopt(Context& context, MemoryKind kind, const engine::Region& region, unsigned flags,
                                  PeerMask peers) {
    auto allocation = std::make_shared<Allocation>();
    allocation->address = region.address;
    allocation->size = region.size;
    allocation->host = region.host;
    allocation->kind = kind;
    allocation->context = &context;
    allocation->flags = flags;
    allocation->writable = region.writable;
    allocation->peers = std::move(peers);
    {
        Table& all = table();
        const std::lock_guard lock(all.lock);
        const Entry* below = all.at_or_below(region.address + region.size - 1);
        require(below == nullptr || below->allocation->address + below->allocation->size <= region.address,
                cudaErrorHostMemoryAlreadyRegistered);
        insert(all, allocation, {});
    }
    for (Observer* observer : observers()) observer->allocated(*allocation);
    return allocation;
}

bool release(const Allocation& allocation) {
    if (in_forked_child()) return false;
    Table& all = table();
    Entry entry;
    Freed freed = {{allocation.address, allocation.size}, describe(allocation)};
    {
        const std::lock_guard lock(all.lock);
        const auto found = all.entries.find(allocation.address);
        if (found == all.entries.end() || found->second.allocation.get() != &allocation) return false;
        entry = std::move(all.entries.extract(found).mapped());
        entry.allocation->live = false;
        if (all.freed.size() == kRememberedFrees) all.freed.pop_back();
        all.freed.push_front(std::move(freed));
    }
    for (Observer* observer : observers()) observer->released(allocation);
    entry.allocation->owner.reset();
    if (entry.placement.backing.size == 0) return true;

    const std::lock_guard lock(all.lock);
    all.arena.reclaim(entry.placement);
    all.host_bytes -= allocation.size;
    if (takes_device_memory(allocation.kind))
        all.device_bytes[allocation.context->device()] -= round_up(allocation.size, kPadding);
    return true;
}

void release_all(const Context& context) {
    std::vector<std::shared_ptr<Allocation>> owned;
    {
        const std::lock_guard lock(table().lock.for_reading());
        for (const auto& [address, entry] : table().entries)
            if (entry.allocation->context == &context && entry.allocation->kind != MemoryKind::managed_variable)
                owned.push_back(entry.allocation);
    }
    for (const auto& allocation : owned) release(*allocation);
}

std::shared_ptr<Allocation> find_allocation(uint64_t address) {
    check_process();
    Table& all = table();
    const std::lock_guard lock(all.lock.for_reading());
    const Entry* entry = all.at_or_below(address);
    return entry && entry->allocation->holds(address, 1) ? entry->allocation : nullptr;
}

std::optional<engine::Region> find_region(const Context& context, uint64_t address) {
    Table& all = table();
    const std::lock_guard lock(all.lock.for_reading());
    const Entry* entry = all.at_or_below(address);
    if (entry == nullptr) return std::nullopt;
    const Allocation& found = *entry->allocation;
    const bool padded = padded_bounds() && entry->placement.backing.size != 0;
    const uint64_t size = padded ? round_up(found.size, kPadding) : found.size;
    if (address - found.address >= size || !found.live) return std::nullopt;
    if (!can_reach(context, found)) return std::nullopt;
    return engine::Region{found.address, size, found.host, found.writable};
}

std::string describe_address(const Context& context, uint64_t address) {
    if (address == 0) return "through a null pointer";
    if (address < kNullPage) return byte_count(address) + " from a null pointer";
    Table& all = table();
    const std::lock_guard lock(all.lock.for_reading());

    const Entry* entry = all.at_or_below(address);
    const Allocation* below = entry ? entry->allocation.get() : nullptr;
    if (below && below->holds(address, 1)) {
        const std::string device = std::to_string(below->context->device());
        if (!below->live) return "in " + describe(*below) + " that its graph has freed, or not yet allocated";
        if (!can_reach(context, *below))
            return "in " + describe(*below) + " on device " + device + ", without cudaDeviceEnablePeerAccess";
        return relate(address, *below);
    }
    for (const Freed& freed : all.freed)
        if (freed.range.holds(address)) return "in freed memory, which was " + freed.description;

    // Ordinary host memory may lie next to registered memory, but is no overrun of anything else.
    const bool ordinary = !is_runtime_address(address) && is_mapped(address);
    const auto near = [&](const Allocation* allocation, uint64_t distance) {
        if (allocation == nullptr) return false;
        if (ordinary) return allocation->kind == MemoryKind::registered && distance < kPadding;
        return distance <= std::max(allocation->size, kNearby);
    };
    const auto next = all.entries.upper_bound(address);
    const Allocation* above = next == all.entries.end() ? nullptr : next->second.allocation.get();
    const uint64_t past = below ? address - below->address - below->size : UINT64_MAX;
    const uint64_t before = above ? above->address - address : UINT64_MAX;
    if (past <= before && near(below, past)) return relate(address, *below);
    if (near(above, before)) return relate(address, *above);
    if (ordinary)
        return "at " + hex(address) + " in ordinary host memory, which a kernel cannot reach (use cudaMalloc, " +
               "cudaMallocManaged or cudaMallocHost)";
    return "at " + hex(address) + ", which is in no allocation";
}

std::optional<std::string> describe_near_arrays(std::span<const engine::Region> arrays, uint64_t address) {
    const auto distance = [&](const engine::Region& array) {
        return address < array.address ? array.address - address
                                       : address - std::min(address, array.address + array.size - 1);
    };
    const auto nearest = std::ranges::min_element(arrays, {}, distance);
    if (nearest == arrays.end() || is_runtime_address(address) || distance(*nearest) > std::max(nearest->size, kNearby))
        return std::nullopt;
    return relate(
        address, {nearest->address, nearest->size},
        "a " + std::to_string(nearest->size) + (nearest->writable ? "-byte" : "-byte read-only") + " host array");
}

std::string describe(const Allocation& allocation) {
    const std::string size = std::to_string(allocation.size) + "-byte ";
    if (!allocation.name.empty()) return "the " + size + "variable " + allocation.name;
    constexpr const char* kinds[] = {"",         "",         "constant ", "heap ",      "mapped ",
                                     "managed ", "managed ", "pinned ",   "registered "};
    return "a " + size + kinds[static_cast<int>(allocation.kind)] + "allocation";
}

Error refusal_of(uint64_t address, std::string explanation) {
    for (Observer* observer : observers()) observer->refusing(address, explanation);
    return Error(cudaErrorInvalidValue, std::move(explanation));
}

bool starts_as_garbage(uint64_t allocation_size, uint64_t offset) {
    return offset < kGarbageAtEachEnd || round_up(allocation_size, kPadding) - offset <= kGarbageAtEachEnd;
}

bool is_device_address(uint64_t address) { return device_space.holds(address); }

bool is_runtime_address(uint64_t address) {
    const Arena& arena = table().arena;
    return arena.device_space.holds(address) || arena.backing_space.holds(address) || address < kNullPage ||
           address >= engine::kSharedBase;
}

MemoryInfo memory_info(int device) {
    Table& all = table();
    const uint64_t total = current_profile().memory_bytes;
    const std::lock_guard lock(all.lock.for_reading());
    return {std::min(total - std::min(total, all.device_bytes[device]), host_memory() - all.host_bytes), total};
}

}  // namespace cudaemu
