#include "runtime/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "engine/address_map.h"
#include "engine/debugger.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/settings.h"

namespace cudaemu {
namespace {

constexpr uint64_t kHugePage = 2 << 20;

// The unused addresses after an allocation grow with it, so that an overrun lands in no neighbour.
constexpr uint64_t kMinGap = 16 << 10, kMaxGap = 256 << 20;

// Equal indices of equally large arrays would share cache sets. Large arrays start at different offsets instead.
constexpr uint64_t kStaggerFrom = 128 << 10, kStaggerStep = 4096 + 512, kStaggerSteps = 8, kStaggerPeriod = 64 << 10;

// Freed pages are kept for the next allocation, up to this many bytes.
constexpr uint64_t kMaxIdleBytes = 256 << 20;

// Each takes up to four of the 65530 mappings that Linux allows a process.
constexpr unsigned kMaxAliases = 8192;

constexpr int kUnbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

Range reserve(uint64_t size, int protection) {
    void* start = mmap(nullptr, size + kHugePage, protection, kUnbacked, -1, 0);
    if (start == MAP_FAILED)
        throw Error(cudaErrorMemoryAllocation, "cannot reserve " + std::to_string(size >> 30) +
                                                   " GiB of address space for device memory; is `ulimit -v` set?");
    madvise(start, size + kHugePage, MADV_DONTDUMP);
    return {round_up(address_of(start), kHugePage), size};
}

}  // namespace

Arena::Arena()
    : device_space(reserve(round_up(std::max(4 * host_memory(), uint64_t{128} << 30), kHugePage), PROT_NONE)),
      backing_space(reserve(round_up(2 * host_memory(), kHugePage), PROT_READ | PROT_WRITE)),
      device_addresses_({device_space.start + kMaxGap, device_space.size - kMaxGap}),
      constant_addresses_({engine::kConstBase + kMinGap, engine::kSpaceSize - kMinGap}),
      backing_({backing_space.start + kHugePage, backing_space.size - kHugePage}) {
    // The first huge page's worth is left out, as the gap below the first allocation.
    madvise(pointer_to(backing_space.start), backing_space.size, MADV_HUGEPAGE);
}

std::optional<Arena::Placement> Arena::place(MemoryKind kind, uint64_t size, uint64_t alignment) {
    const bool host_visible = kind >= MemoryKind::managed;
    // Memory that the host sees has pages of its own, which a checker can protect.
    const bool aliased = !host_visible && engine::debugging() && aliases_ < kMaxAliases;
    const uint64_t unit = host_visible || aliased ? getpagesize() : kPadding;
    alignment = std::max(alignment, unit);
    const uint64_t padded = round_up(size, unit) + alignment - kPadding;
    const bool staggered = size >= kStaggerFrom && kind != MemoryKind::pinned && alignment == unit && !aliased;
    const uint64_t stagger = staggered ? large_allocations_++ % kStaggerSteps * kStaggerStep : 0;
    const uint64_t slack = (staggered ? kStaggerPeriod : 0) + (host_visible ? unit : 0);

    const auto backing = backing_.take_best(padded + slack);
    if (!backing) return std::nullopt;
    Placement placement = {.addresses = {}, .backing = *backing};
    placement.host = placement.address = round_up(backing->start, alignment);
    if (staggered) placement.host = placement.address = round_up(placement.host - stagger, kStaggerPeriod) + stagger;
    idle_bytes_ -= std::min(idle_bytes_, backing->size);
    if (host_visible) return placement;

    const bool constant = kind == MemoryKind::constant;
    const uint64_t gap = constant ? kMinGap : std::clamp(padded, kMinGap, kMaxGap);
    const auto addresses = (constant ? constant_addresses_ : device_addresses_).take_next(padded + gap);
    if (!addresses) return reclaim(placement), std::nullopt;
    placement.addresses = *addresses;
    placement.address = round_up(addresses->start, alignment);
    if (aliased) add_alias(placement, round_up(size, unit), constant);
    return placement;
}

// A debugger can read pages that the process itself may not, so host code still faults on a device pointer.
void Arena::add_alias(Placement& placement, uint64_t size, bool constant) {
    const File pages(memfd_create("device memory", MFD_CLOEXEC));
    if (!pages || ftruncate(pages.descriptor(), size) != 0) return;
    const auto map = [&](uint64_t address, int protection, int flags) {
        return mmap(pointer_to(address), size, protection, MAP_SHARED | flags, pages.descriptor(), 0) != MAP_FAILED;
    };
    const uint64_t address = placement.address + (constant ? engine::kConstAlias - engine::kConstBase : 0);
    if (!map(address, PROT_NONE, constant ? MAP_FIXED_NOREPLACE : MAP_FIXED)) return;
    map(placement.host, PROT_READ | PROT_WRITE, MAP_FIXED);
    placement.alias = {address, size};
    ++aliases_;
}

void Arena::remove_alias(const Placement& placement) {
    const auto [start, size] = placement.alias;
    mmap(pointer_to(placement.host), size, PROT_READ | PROT_WRITE, kUnbacked | MAP_FIXED, -1, 0);
    if (device_space.holds(start))
        mmap(pointer_to(start), size, PROT_NONE, kUnbacked | MAP_FIXED, -1, 0);
    else
        munmap(pointer_to(start), size);
    --aliases_;
}

void Arena::reclaim(const Placement& placement) {
    if (placement.alias.size != 0) remove_alias(placement);
    if (placement.addresses.size != 0)
        (device_space.holds(placement.address) ? device_addresses_ : constant_addresses_).give(placement.addresses);
    if (placement.backing.size != 0) backing_.give(placement.backing);
    idle_bytes_ += placement.backing.size;
    if (idle_bytes_ > kMaxIdleBytes) return_idle_pages();
}

void Arena::return_idle_pages() {
    backing_.for_each_at_least(2 * kHugePage, [](Range free) {
        const uint64_t start = round_up(free.start, kHugePage);
        madvise(pointer_to(start), (free.end() - start) / kHugePage * kHugePage, MADV_DONTNEED);
    });
    idle_bytes_ = 0;
}

}  // namespace cudaemu
