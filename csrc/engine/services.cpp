#include "engine/services.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "engine/access.h"

namespace cudaemu::engine {
namespace {

constexpr uint32_t kWord = sizeof(uint32_t);

thread_local const Place* caller = nullptr;

class CallingThread final : public DeviceThread {
  public:
    explicit CallingThread(Place place) : place_(place) { caller = &place_; }
    ~CallingThread() { caller = nullptr; }

    void read(uint64_t address, void* to, size_t size) override {
        in_pieces(address, size, false, [&](std::byte* host, size_t done, size_t piece) {
            std::memcpy(static_cast<std::byte*>(to) + done, host, piece);
        });
    }

    void write(uint64_t address, const void* from, size_t size) override {
        in_pieces(address, size, true, [&](std::byte* host, size_t done, size_t piece) {
            std::memcpy(host, static_cast<const std::byte*>(from) + done, piece);
        });
        if (place_.block.observer) place_.block.observer->written(address, size);
    }

    std::byte* update(uint64_t address, size_t size) override {
        std::byte* start = nullptr;
        in_pieces(address, size, true, [&](std::byte* host, size_t, size_t piece) {
            if (piece == size) start = host;
        });
        if (!start) fail(FaultKind::invalid_address_space, "invalid-address-space", "a reduction into local memory");
        return start;
    }

    [[noreturn]] void fail(FaultKind kind, std::string_view label, std::string_view what) override {
        place_.fail(kind, label, what);
    }

    const Region& region_at(uint64_t address) override {
        auto& recent = place_.block.recent;
        for (const Region& region : recent.regions)
            if (address - region.address < region.size) return region;
        Region& oldest = recent.regions[recent.next_region++ % recent.regions.size()];
        return oldest = environment().find(address).value_or(Region{address});
    }

    Environment& environment() override { return *place_.block.spec->environment; }
    Dim3 block_index() const override { return place_.block.thread_id(place_.gang, place_.lane).block; }
    Dim3 thread_index() const override { return place_.block.thread_id(place_.gang, place_.lane).thread; }

  private:
    template <class Copy>
    void in_pieces(uint64_t address, size_t size, bool writes, Copy copy) {
        const auto host_of = [&](size_t at, uint32_t piece) {
            return resolve(place_, {abi::Space::generic, address + at, piece, writes});
        };
        if (size == 0) return;
        const HostBytes first = host_of(0, 1);
        const bool contiguous = first.word_stride == kWord && host_of(size - 1, 1).start == first.start + size - 1;
        const std::optional<Region> region = environment().find(address);
        if (contiguous && (!region || address + size <= region->address + region->size))
            return copy(first.start, 0, size);
        for (size_t done = 0; done < size; ++done) copy(host_of(done, 1).start, done, 1);
    }

    Place place_;
};

void call(abi::Block* block, uint32_t site, uint32_t lane, uint64_t function, void* arguments, void* results) {
    const auto& state = static_cast<BlockState&>(*block);
    const Place place{state, state.code->sites[site], state.gang, lane};
    const char* name = state.code->text + place.site.note;
    if (!function && state.recent.name != name) {
        state.recent.callee = state.spec->environment->find_call(name);
        state.recent.name = name;
    }
    const DeviceCall callee = function ? reinterpret_cast<DeviceCall>(function) : state.recent.callee;
    if (!callee)
        place.fail(FaultKind::unsupported, "unsupported", "a call to " + std::string(name) + ", which is not defined");
    CallingThread thread(place);
    callee(thread, static_cast<const std::byte*>(arguments), static_cast<std::byte*>(results));
}

void fail(abi::Block* block, uint32_t site) {
    const auto& state = static_cast<BlockState&>(*block);
    uint32_t lane = abi::kMaxLanes;
    for_each_lane(state.mask, state.code->lanes, [&](uint32_t active) { lane = std::min(lane, active); });
    const Place place{state, state.code->sites[site], state.gang, lane};
    const std::string instruction = state.code->text + place.site.instruction;
    switch (place.site.kind) {
        case abi::SiteKind::loop:
            place.fail(FaultKind::interrupted, "interrupted", "the kernel was stopped in a loop");
        case abi::SiteKind::stack_overflow:
            place.fail(FaultKind::illegal_address, "stack-overflow",
                       "the thread's " + std::to_string(state.stack_size) +
                           "-byte stack is full; raise it with cudaDeviceSetLimit(cudaLimitStackSize, bytes)");
        case abi::SiteKind::bad_call:
            place.fail(FaultKind::illegal_address, "bad-call",
                       state.spec->environment->describe_call_target(state.addresses[lane]));
        case abi::SiteKind::illegal_instruction:
            place.fail(FaultKind::illegal_instruction, "illegal-instruction",
                       instruction + " with " + (state.code->text + place.site.note));
        case abi::SiteKind::split_warp:
            place.fail(FaultKind::illegal_instruction, "illegal-instruction",
                       instruction + " needs every lane of the warp, and some are elsewhere; call __syncwarp() first");
        default:
            place.fail(FaultKind::trap, "trap",
                       place.site.note ? state.code->text + place.site.note : "the kernel executed a trap instruction");
    }
}

void observe(abi::Block* block, uint32_t probe) { static_cast<BlockState&>(*block).observer->observe(probe); }

abi::Strand* fork(abi::Block* block, abi::Strand* strand) {
    return &static_cast<BlockState&>(*block).copy_strand(*strand);
}

uint64_t clock() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

}  // namespace

const Place* calling_place() { return caller; }

const abi::Services kServices = {access, translate, fail, observe, call, fork, clock};

}  // namespace cudaemu::engine
