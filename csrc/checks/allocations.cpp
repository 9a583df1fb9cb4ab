#include "checks/allocations.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "runtime/arena.h"
#include "runtime/context.h"

namespace cudaemu::checks {
namespace {

constexpr uint64_t kWidestAccess = 32, kNearby = 1 << 20;
constexpr size_t kRememberedFrees = 1 << 16;

struct Table {
    std::mutex mutex;
    std::map<uint64_t, TrackedPtr> live;
    std::deque<std::shared_ptr<const History>> freed;  // Latest first.
};

Table& table() {
    static Table& instance = *new Table;
    return instance;
}

Actor caller() {
    const engine::Place* place = engine::calling_place();
    return place ? Actor::at(*place) : Actor{.host = HostStack::here()};
}

bool is_the_programs(MemoryKind kind) {
    return kind == MemoryKind::device || kind == MemoryKind::heap || kind == MemoryKind::managed ||
           kind == MemoryKind::pinned;
}

TrackedPtr make_tracked(const Allocation& allocation) {
    const uint64_t room = padded_bounds() ? round_up(allocation.size, kPadding) : allocation.size;
    auto tracked = std::make_shared<Tracked>(allocation.address, allocation.size, room, allocation.host);
    tracked->kind = allocation.kind;
    tracked->context = allocation.context;
    tracked->description = describe(allocation);
    return tracked;
}

TrackedPtr find_exactly(uint64_t address) {
    const std::lock_guard lock(table().mutex);
    const auto found = table().live.find(address);
    return found == table().live.end() ? nullptr : found->second;
}

}  // namespace

uint64_t Variable::scan() {
    const uint64_t known = set_until.load(std::memory_order_relaxed);
    const uint8_t* const bytes = shadow->set_bytes();
    if (known == end || bytes[known] == 0) return known;
    const auto* const unset = static_cast<const uint8_t*>(std::memchr(bytes + known, 0, end - known));
    const uint64_t found = unset ? unset - bytes : end;
    set_until.store(found, std::memory_order_relaxed);
    return found;
}

void Variable::mark_set(uint64_t offset, uint64_t size) {
    if (offset + size > set_until.load(std::memory_order_relaxed)) std::memset(shadow->set_bytes() + offset, 1, size);
}

void Variable::note_unset(uint64_t offset) {
    if (offset < set_until) set_until = offset;
}

void History::add_parties(Finding& finding) const {
    const std::lock_guard lock(table().mutex);
    if (freer) finding.parties.push_back({"freed", *freer});
    finding.parties.push_back({"allocated", allocator});
}

Tracked::Tracked(uint64_t address, uint64_t size, uint64_t room, std::byte* bytes)
    : cells(address % kWidestAccess + room), host(bytes) {
    shadow = &cells;
    begin = address % kWidestAccess;
    set_until = end = begin + room;
    history->address = address;
    history->size = size;
}

void track(const Allocation& allocation) {
    const TrackedPtr tracked = make_tracked(allocation);
    if (is_the_programs(allocation.kind)) {
        tracked->history->allocator = caller();
        // An interpreter frees what is no longer referred to, but need not do so at its exit.
        tracked->can_leak = !tracked->history->allocator.host.is_interpreted();
        tracked->starts_unset = wanted(Kind::uninitialized);
        if (tracked->starts_unset) tracked->set_until = tracked->begin;
    }
    const std::lock_guard lock(table().mutex);
    table().live[allocation.address] = tracked;
}

void note_freer(const Allocation& allocation) {
    const TrackedPtr tracked = find_exactly(allocation.address);
    if (!tracked || !is_the_programs(allocation.kind)) return;
    Actor freer = caller();
    const std::lock_guard lock(table().mutex);
    if (!tracked->history->freer) tracked->history->freer = std::move(freer);
}

void untrack(const Allocation& allocation) {
    note_freer(allocation);
    Table& all = table();
    const std::lock_guard lock(all.mutex);
    const auto entry = all.live.extract(allocation.address);
    if (!entry) return;
    entry.mapped()->freed = true;
    if (!is_the_programs(allocation.kind)) return;
    if (all.freed.size() == kRememberedFrees) all.freed.pop_back();
    all.freed.push_front(entry.mapped()->history);
}

void untrack_all() {
    const std::lock_guard lock(table().mutex);
    table().live.clear();
}

TrackedPtr find_tracked(uint64_t address) {
    const auto allocation = find_allocation(address);
    if (!allocation) return nullptr;
    const std::lock_guard lock(table().mutex);
    TrackedPtr& tracked = table().live[allocation->address];
    return tracked ? tracked : tracked = make_tracked(*allocation);
}

std::shared_ptr<const History> find_freed(uint64_t address) {
    if (find_allocation(address)) return nullptr;
    const std::lock_guard lock(table().mutex);
    for (const auto& history : table().freed)
        if (address - history->address < history->size) return history;
    return nullptr;
}

std::shared_ptr<const History> find_nearest(uint64_t address) {
    const std::lock_guard lock(table().mutex);
    std::shared_ptr<const History> nearest;
    uint64_t least = UINT64_MAX;
    const auto consider = [&](const std::shared_ptr<History>& history) {
        const uint64_t end = history->address + history->size;
        const uint64_t distance =
            address < history->address ? history->address - address : address - std::min(address, end);
        if (distance < least && distance <= std::max(history->size, kNearby)) nearest = history, least = distance;
    };
    const auto above = table().live.upper_bound(address);
    if (above != table().live.begin()) consider(std::prev(above)->second->history);
    if (above != table().live.end()) consider(above->second->history);
    return nearest;
}

void report_leaks(const Context* context) {
    struct Total {
        Actor allocator;
        uint64_t count = 0, bytes = 0;
        MemoryKind kind = MemoryKind::device;
    };
    std::vector<TrackedPtr> leaked;
    {
        const std::lock_guard lock(table().mutex);
        for (const auto& [address, tracked] : table().live)
            if (tracked->can_leak && !tracked->history->freer && (!context || tracked->context == context))
                leaked.push_back(tracked);
    }
    std::map<std::string, Total> totals;  // By where they were allocated.
    for (const TrackedPtr& tracked : leaked) {
        const auto allocation = find_allocation(tracked->history->address);
        if (tracked->context->failed() || !allocation || !allocation->live || allocation->doomed) continue;
        Total& total = totals[tracked->history->allocator.lines()];
        total = {tracked->history->allocator, total.count + 1, total.bytes + allocation->size, tracked->kind};
    }
    for (const auto& [lines, total] : totals) {
        const char* call = total.kind == MemoryKind::heap     ? "free or delete in a kernel"
                           : total.kind == MemoryKind::pinned ? "cudaFreeHost"
                                                              : "cudaFree";
        report({Kind::leak,
                std::to_string(total.bytes) + " bytes in " + std::to_string(total.count) +
                    (total.count == 1 ? " allocation" : " allocations") + " were never freed",
                {{"", total.allocator}},
                std::string("Each needs its own ") + call + "."},
               lines);
    }
}

}  // namespace cudaemu::checks
