// What the checker knows of each allocation: its shadow, and who made it and freed it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "checks/findings.h"
#include "checks/shadow.h"
#include "runtime/memory.h"

namespace cudaemu::checks {

// Memory with a name, whose bytes are known to be set up to some point: an allocation, or a shared variable.
struct Variable {
    Shadow* shadow = nullptr;
    uint64_t begin = 0, end = 0;          // Offsets in the shadow.
    std::atomic<uint64_t> set_until = 0;  // Only an estimate from below.
    bool starts_unset = false;
    std::string description;

    // Whether all the bytes before `offset` are set. It brings `set_until` up to date if need be.
    bool is_set_until(uint64_t offset) {
        return offset <= set_until.load(std::memory_order_relaxed) || offset <= scan();
    }

    void mark_set(uint64_t offset, uint64_t size);
    void note_unset(uint64_t offset);

  private:
    uint64_t scan();
};

struct History {
    uint64_t address = 0, size = 0;
    Actor allocator;
    std::optional<Actor> freer;

    void add_parties(Finding& finding) const;
};

struct Tracked : Variable {
    Tracked(uint64_t address, uint64_t size, uint64_t room, std::byte* bytes);

    // The address of the shadow's offset 0, which is aligned as the widest access is.
    uint64_t base() const { return history->address - begin; }

    Shadow cells;
    std::byte* const host;  // Of the first byte.
    const std::shared_ptr<History> history = std::make_shared<History>();
    MemoryKind kind = MemoryKind::variable;
    const Context* context = nullptr;
    bool borrowed = false, can_leak = false;
    std::atomic<bool> freed = false;

    bool host_visible() const { return kind >= MemoryKind::managed; }
};

using TrackedPtr = std::shared_ptr<Tracked>;

// The program has just made this allocation, is about to queue its release, or has released it.
void track(const Allocation& allocation);
void note_freer(const Allocation& allocation);
void untrack(const Allocation& allocation);
void untrack_all();

// Null outside every allocation. One from before the checks began counts as set.
TrackedPtr find_tracked(uint64_t address);

// The recently freed allocation that held `address`, or the live one that is nearest to it. Either may be null.
std::shared_ptr<const History> find_freed(uint64_t address);
std::shared_ptr<const History> find_nearest(uint64_t address);

// With no context, those of all.
void report_leaks(const Context* context);

}  // namespace cudaemu::checks
