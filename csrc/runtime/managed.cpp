#include "runtime/managed.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/memory.h"
#include "runtime/ranges.h"

namespace cudaemu {

// The pages from each offset up to the next share a state.
struct PageStates {
    struct State {
        bool read_mostly = false;
        Location preferred, prefetched;
        uint32_t accessed_by = 0;  // A bit for each device, then one for the host.
    };

    std::map<uint64_t, State> runs = {{0, {}}};
};

namespace {

using State = PageStates::State;

constexpr uint64_t kPage = 4096;
constexpr int kHostId = -1, kInvalidId = -2;
constexpr unsigned kAttachGlobal = 1, kAttachHost = 2, kAttachSingle = 4;

std::mutex mutex;

std::shared_ptr<Allocation> find_managed(uint64_t address, uint64_t size) {
    working_context();
    auto allocation = find_allocation(address);
    require(allocation && allocation->host_visible() && allocation->kind < MemoryKind::pinned, cudaErrorInvalidValue,
            "advice, prefetches and attachments are for memory from cudaMallocManaged");
    require(size != 0 && allocation->holds(address, size));
    return allocation;
}

template <class Visit>
void for_each_run(uint64_t address, uint64_t size, Visit visit) {
    const auto allocation = find_managed(address, size);
    const std::lock_guard lock(mutex);
    if (!allocation->pages) allocation->pages = std::make_shared<PageStates>();
    auto& runs = allocation->pages->runs;
    const auto split = [&](uint64_t at) { return runs.emplace(at, std::prev(runs.upper_bound(at))->second).first; };
    const uint64_t offset = address - allocation->address;
    for (auto run = split(offset / kPage * kPage), end = split(round_up(offset + size, kPage)); run != end; ++run)
        visit(run->second);
}

Location checked(Location location) {
    location.check();
    if (location.type == Location::Type::host_numa_current) return {Location::Type::host_numa, 0};
    return location.type == Location::Type::host ? Location{location.type, kHostId} : location;
}

int ordinal_of(Location location) {
    if (location.type == Location::Type::none) return kInvalidId;
    return location.is_device() ? location.id : kHostId;
}

int id_of(Location location) { return location.type == Location::Type::none ? kInvalidId : location.id; }

// What holds for every page of the range.
State common_state(uint64_t address, uint64_t size) {
    std::optional<State> common;
    for_each_run(address, size, [&](const State& state) {
        if (!common) common = state;
        common->read_mostly &= state.read_mostly;
        common->accessed_by &= state.accessed_by;
        if (common->preferred != state.preferred) common->preferred = {};
        if (common->prefetched != state.prefetched) common->prefetched = {};
    });
    return *common;
}

}  // namespace

void check_managed(uint64_t address, uint64_t size) { find_managed(address, size); }

void advise(uint64_t address, uint64_t size, Advice advice, Location location) {
    require(advice >= Advice::set_read_mostly && advice <= Advice::unset_accessed_by);
    if (advice == Advice::set_preferred_location || advice >= Advice::set_accessed_by) location = checked(location);
    const auto bit = [&] { return 1u << (location.is_device() ? location.id : kMaxDevices); };
    for_each_run(address, size, [&](State& state) {
        if (advice <= Advice::unset_read_mostly)
            state.read_mostly = advice == Advice::set_read_mostly;
        else if (advice <= Advice::unset_preferred_location)
            state.preferred = advice == Advice::set_preferred_location ? location : Location{};
        else
            state.accessed_by =
                advice == Advice::set_accessed_by ? state.accessed_by | bit() : state.accessed_by & ~bit();
    });
}

void prefetch(uint64_t address, uint64_t size, Location location, unsigned flags) {
    require(flags == 0);
    location = checked(location);
    for_each_run(address, size, [&](State& state) { state.prefetched = location; });
}

void attach(uint64_t address, uint64_t size, unsigned flags) {
    require(flags == kAttachGlobal || flags == kAttachHost || flags == kAttachSingle);
    const auto allocation = find_managed(address, 1);
    require(allocation->address == address && (size == 0 || size == allocation->size));
}

void get_range_attribute(void* data, size_t data_size, RangeAttribute attribute, uint64_t address, uint64_t size) {
    require(attribute >= RangeAttribute::read_mostly && attribute <= RangeAttribute::last_prefetch_location_id);
    require(data != nullptr && data_size != 0 && data_size % sizeof(int) == 0);
    const State state = common_state(address, size);
    const std::span results(static_cast<int*>(data), data_size / sizeof(int));
    if (attribute == RangeAttribute::accessed_by) {
        std::ranges::fill(results, kInvalidId);
        auto result = results.begin();
        for (int device = 0; device <= kMaxDevices && result != results.end(); ++device)
            if (state.accessed_by >> device & 1) *result++ = device == kMaxDevices ? kHostId : device;
        return;
    }
    require(results.size() == 1);
    const int values[] = {state.read_mostly,
                          ordinal_of(state.preferred),
                          0,
                          ordinal_of(state.prefetched),
                          static_cast<int>(state.preferred.type),
                          id_of(state.preferred),
                          static_cast<int>(state.prefetched.type),
                          id_of(state.prefetched)};
    results[0] = values[static_cast<int>(attribute) - 1];
}

}  // namespace cudaemu
