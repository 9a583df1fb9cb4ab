#include "engine/access.h"

#include <cstring>
#include <string>

#include "engine/address_map.h"
#include "engine/debugger.h"
#include "runtime/error.h"

namespace cudaemu::engine {
namespace {

constexpr uint32_t kWord = sizeof(uint32_t);

bool fits(uint64_t address, uint64_t size, uint64_t low, uint64_t length) {
    return size <= length && address - low <= length - size;
}

std::string describe(const Place& place, const Request& request) {
    const char* verb = place.site.kind == abi::SiteKind::atomic ? "atomic" : request.writes ? "write" : "read";
    return std::to_string(request.size) + "-byte " + verb;
}

[[noreturn]] void out_of_bounds(const Place& place, const Request& request, const std::string& where) {
    const bool is_global = request.space == abi::Space::global ||
                           (request.space == abi::Space::generic && request.address - kSharedBase >= 2 * kSpaceSize);
    if (place.block.observer)
        place.block.observer->strayed(place, request.address, is_global, describe(place, request) + " " + where);
    place.fail(FaultKind::illegal_address, "out-of-bounds", describe(place, request) + " " + where);
}

std::string outside(int64_t offset, uint64_t size, const std::string& what) {
    if (offset < 0) return byte_count(-offset) + " before the start of " + what;
    if (static_cast<uint64_t>(offset) <= size) return "just past the end of " + what;
    return byte_count(offset - size) + " past the end of " + what;
}

HostBytes in_shared(const Place& place, const Request& request, uint32_t address) {
    const BlockState* owner = &place.block;
    if (const uint32_t tag = address >> abi::kRankShift; tag != 0 && tag <= owner->cluster.size()) {
        owner = owner->cluster[tag - 1].get();
        address -= tag << abi::kRankShift;
    }
    const uint64_t begin = owner->code->shared_begin, size = owner->shared_limit() - begin;
    if (fits(address, request.size, begin, size)) return {static_cast<std::byte*>(owner->shared) + address};
    std::string where =
        outside(static_cast<int32_t>(address - begin), size, "the block's " + byte_count(size) + " of shared memory");
    if (size == 0) where += "; give its size as the launch's third argument: <<<grid, block, bytes>>>";
    out_of_bounds(place, request, where);
}

HostBytes in_local(const Place& place, const Request& request, uint32_t address) {
    const BlockState& block = place.block;
    if (!fits(address, request.size, 0, block.local_size))
        out_of_bounds(place, request,
                      outside(static_cast<int32_t>(address), block.local_size,
                              "the thread's " + byte_count(block.local_size) + " of local memory"));
    if (place.site.kind == abi::SiteKind::atomic)
        place.fail(FaultKind::invalid_address_space, "invalid-address-space",
                   "an atomic on a thread's local memory; atomics work on global and shared memory only");
    const uint32_t stride = block.code->lanes * kWord;
    const uint64_t gang_start = place.gang * block.code->lanes * block.local_size;
    const uint64_t offset = uint64_t{address / kWord} * stride + place.lane * kWord + address % kWord;
    return {static_cast<std::byte*>(block.local) + gang_start + offset, stride};
}

HostBytes in_global(const Place& place, const Request& request) {
    const BlockState& block = place.block;
    const Environment& environment = *block.spec->environment;
    const auto parameters = block.spec->parameters;
    const uint64_t address = request.address;
    const std::optional<Region> region =
        address - kParamBase < kSpaceSize
            ? Region{kParamBase, parameters.size(), const_cast<std::byte*>(parameters.data()), false}
            : environment.find(address);
    if (!region) {
        const auto usual = from_debug_pointer(block, place.gang, address);
        if (!usual) out_of_bounds(place, request, environment.describe_address(address));
        return resolve(place, {request.space, *usual, request.size, request.writes, abi::kNoWindow});
    }
    if (!fits(address, request.size, region->address, region->size))
        out_of_bounds(place, request, environment.describe_address(region->address + region->size));
    if (request.writes && !region->writable)
        place.fail(FaultKind::illegal_address, "read-only", describe(place, request) + " to memory that is read-only");

    if (request.window != abi::kNoWindow) {
        abi::Window& window = block.windows[request.window];
        if (block.exact_windows[request.window] && !fits(address, request.size, window.low, window.size))
            out_of_bounds(place, request,
                          outside(static_cast<int64_t>(address - window.low), window.size,
                                  "a " + std::to_string(window.size) + "-byte allocation, landing in another"));
        if (block.code->origins[request.window].kind == abi::OriginKind::unknown)
            window = {region->address, region->size, reinterpret_cast<uint64_t>(region->host) - region->address};
    }
    return {region->host + (address - region->address)};
}

// Where the quick check in generated code would look, so that the usual case costs a comparison a lane.
abi::Window usual_window(const BlockState& block, const abi::Site& site) {
    if (site.space == abi::Space::shared)
        return {block.code->shared_begin, block.shared_limit() - block.code->shared_begin,
                reinterpret_cast<uint64_t>(block.shared)};
    return site.window == abi::kNoWindow ? abi::Window{} : block.windows[site.window];
}

// Returns the lanes whose memory is local.
std::array<uint64_t, abi::kMaskWords> translate_lanes(BlockState& block, const abi::Site& site) {
    const uint32_t size = site.element_size * site.element_count;
    std::array<uint64_t, abi::kMaskWords> local{};
    abi::Window window = usual_window(block, site);
    for_each_lane(block.mask, block.code->lanes, [&](uint32_t lane) {
        uint64_t& address = block.addresses[lane];
        if (fits(address, size, window.low, window.size) && (address & (size - 1)) == 0) {
            address += window.to_host;
            return;
        }
        const Request request{site.space, address, size, site.kind != abi::SiteKind::load, site.window};
        const HostBytes host = resolve({block, site, block.gang, lane}, request);
        address = reinterpret_cast<uint64_t>(host.start);
        local[lane / 64] |= uint64_t{host.word_stride != kWord} << lane % 64;
        window = usual_window(block, site);
    });
    return local;
}

// One instruction for up to 16 bytes, since programs rely on a flag and its value arriving together.
void copy_whole(std::byte* to, const std::byte* from, uint32_t size) {
    if (size == 8)
        std::memcpy(to, from, 8);
    else if (size == 16)
        std::memcpy(to, from, 16);
    else
        std::memcpy(to, from, size);
}

template <uint32_t kElementSize, bool kStores>
void move_lanes(BlockState& block, uint32_t count, const std::array<uint64_t, abi::kMaskWords>& local) {
    const uint32_t lanes = block.code->lanes, size = kElementSize * count;
    const auto move = [&](uint32_t lane) {
        auto* const host = reinterpret_cast<std::byte*>(block.addresses[lane]);
        auto* const data = reinterpret_cast<std::byte*>(block.data) + lane * kElementSize;
        const bool interleaved = size > kWord && (local[lane / 64] >> lane % 64 & 1);
        if (count == 1 && !interleaved) {
            std::memcpy(kStores ? host : data, kStores ? data : host, kElementSize);
            return;
        }
        std::byte whole[abi::kDataBytes / abi::kMaxLanes];
        const auto with_memory = [&] {
            if (!interleaved) return copy_whole(kStores ? host : whole, kStores ? whole : host, size);
            for (uint32_t at = 0; at < size; at += kWord)
                std::memcpy(kStores ? host + at * lanes : whole + at, kStores ? whole + at : host + at * lanes, kWord);
        };
        if (!kStores) with_memory();
        for (uint32_t at = 0; at < size; at += kElementSize)
            std::memcpy(kStores ? whole + at : data + at * lanes, kStores ? data + at * lanes : whole + at,
                        kElementSize);
        if (kStores) with_memory();
    };
    if (!kStores) return for_each_lane(block.mask, lanes, move);
    for (uint32_t lane = lanes; lane-- > 0;)  // Where lanes collide the lowest wins, as on a GPU.
        if (block.mask[lane / 64] >> lane % 64 & 1) move(lane);
}

template <bool kStores>
void move_lanes(BlockState& block, const abi::Site& site) {
    const auto local = translate_lanes(block, site);
    switch (site.element_size) {
        case 1:
            return move_lanes<1, kStores>(block, site.element_count, local);
        case 2:
            return move_lanes<2, kStores>(block, site.element_count, local);
        case 4:
            return move_lanes<4, kStores>(block, site.element_count, local);
        default:
            return move_lanes<8, kStores>(block, site.element_count, local);
    }
}

}  // namespace

HostBytes resolve(const Place& place, const Request& request) {
    if (request.address % request.size != 0)
        place.fail(FaultKind::misaligned_address, "misaligned",
                   describe(place, request) + " at an address that is " + byte_count(request.address % request.size) +
                       " past a multiple of " + std::to_string(request.size));
    const bool generic = request.space == abi::Space::generic;
    const auto offset = static_cast<uint32_t>(request.address);
    if (request.space == abi::Space::shared || (generic && request.address - kSharedBase < kSpaceSize))
        return in_shared(place, request, offset);
    if (request.space == abi::Space::local || (generic && request.address - kLocalBase < kSpaceSize))
        return in_local(place, request, offset);
    return in_global(place, request);
}

void access(abi::Block* block, uint32_t site) {
    auto& state = static_cast<BlockState&>(*block);
    const abi::Site& at = state.code->sites[site];
    at.kind == abi::SiteKind::store ? move_lanes<true>(state, at) : move_lanes<false>(state, at);
}

void translate(abi::Block* block, uint32_t site) {
    auto& state = static_cast<BlockState&>(*block);
    translate_lanes(state, state.code->sites[site]);
}

}  // namespace cudaemu::engine
