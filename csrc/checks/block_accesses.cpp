// How a gang's access reaches shadow memory: whole where its lanes are consecutive, else lane by lane.

#include <algorithm>
#include <cstring>

#include "checks/block_checker.h"
#include "checks/launch_checker.h"
#include "checks/vectors.h"
#include "engine/address_map.h"

namespace cudaemu::checks {
namespace {

using engine::for_each_bit;
using engine::kWarpSize;

constexpr uint32_t kRow = 16;  // Lanes that are tried as a run when the whole gang is none.

// No padding is this long.
constexpr uint64_t kLongestPadding = 128;

struct Survey {
    uint64_t low, high;  // The least address, and the greatest.
    bool consecutive, aligned;
};

// Reads whole vectors of addresses, whatever the inactive lanes hold.
CUDAEMU_VECTORIZED Survey survey(const uint64_t* addresses, uint64_t lanes, uint64_t size) {
    const uint64_t first = std::countr_zero(lanes), last = std::bit_width(lanes) - 1;
    if (lanes == UINT64_MAX) {
        Vector differences = {}, expected = (kIndices << std::countr_zero(size)) + addresses[0];
        for (int64_t lane = 0; lane < 64; lane += kVectorLength, expected += kVectorLength * size)
            differences |= load_vector(addresses + lane) ^ expected;
        if (or_of(differences) == 0) return {addresses[0], addresses[63], true, (addresses[0] & (size - 1)) == 0};
    }
    const uint64_t begin = first / 8 * 8, end = last / 8 * 8 + 8, start = addresses[first] - first * size;
    Vector differences = {}, expected = ((kIndices + begin) << std::countr_zero(size)) + start;
    for (uint64_t lane = begin; lane < end; lane += kVectorLength, expected += kVectorLength * size)
        differences |= (load_vector(addresses + lane) ^ expected) & bits_at(lanes, kIndices + lane);
    if (or_of(differences) == 0) return {addresses[first], addresses[last], true, (start & (size - 1)) == 0};
    uint64_t low = UINT64_MAX, high = 0, bits = 0;
    for (uint64_t lane = begin; lane < end; ++lane) {
        const uint64_t active = -(lanes >> lane & 1);
        low = std::min(low, addresses[lane] | ~active);
        high = std::max(high, addresses[lane] & active);
        bits |= addresses[lane] & active;
    }
    return {low, high, false, (bits & (size - 1)) == 0};
}

// Where neighbouring lanes go to one place, the first and the last stand for the rest.
uint64_t without_repeats(const uint64_t* addresses, uint64_t lanes) {
    const uint32_t first = std::countr_zero(lanes);
    if (!(lanes >> first & 2) || addresses[first] != addresses[first + 1]) return lanes;
    uint64_t repeats = 0;
    for (uint32_t lane = first + 1, end = std::bit_width(lanes); lane < end; ++lane)
        repeats |= uint64_t{addresses[lane] == addresses[lane - 1]} << lane;
    repeats &= lanes & lanes << 1;
    return lanes & ~(repeats & repeats >> 1);
}

uint32_t size_of(const abi::Site& site) { return site.element_size * site.element_count; }
uint64_t offset_of(const abi::Probe& probe) { return static_cast<int32_t>(probe.offset); }

uint32_t unset_bytes(const uint8_t* set, uint32_t size) {
    uint32_t word = 0, unset = 0;
    if (size == sizeof word && (std::memcpy(&word, set, sizeof word), word == 0x01010101)) return 0;
    for (uint32_t byte = 0; byte < size; ++byte) unset |= uint32_t{set[byte] == 0} << byte;
    return unset;
}

bool is_in_long_gap(Variable& variable, uint64_t offset) {
    const uint8_t* const set = variable.shadow->set_bytes();
    uint64_t low = offset, high = offset;
    while (low > variable.begin && !set[low - 1] && high - low < kLongestPadding) --low;
    while (high < variable.end && !set[high] && high - low < kLongestPadding) ++high;
    return high - low >= std::min(kLongestPadding, variable.end - variable.begin);
}

// The host's own writes are not seen, nor those of libraries. But fresh memory has garbage in it, and they change that.
bool is_still_fresh(const Tracked& memory, uint64_t offset, uint32_t size, uint32_t unset) {
    const uint64_t at = offset - memory.begin;
    if (!starts_as_garbage(memory.history->size, at)) return !memory.host_visible();
    if (memory.host_visible()) {  // The host's data may well have a byte or two like it.
        const uint64_t word = at / 4 * 4, end = std::min(word + std::max(size, 4u), memory.history->size);
        return std::all_of(memory.host + word, memory.host + end,
                           [](std::byte byte) { return byte == std::byte{kGarbage}; });
    }
    bool fresh = true;
    for_each_bit(unset, [&](uint32_t byte) { fresh &= memory.host[at + byte] == std::byte{kGarbage}; });
    return fresh;
}

}  // namespace

BlockChecker::Target BlockChecker::shared_target(uint64_t address, uint64_t space_base) {
    BlockChecker* owner = this;
    if (const uint64_t tag = (address - space_base) >> abi::kRankShift; tag != 0 && tag <= block_.cluster.size()) {
        owner = static_cast<BlockChecker*>(block_.cluster[tag - 1]->observer.get());
        space_base += tag << abi::kRankShift;
    }
    for (Variable& variable : owner->variables_)
        if (address - space_base - variable.begin < variable.end - variable.begin)
            return {space_base + variable.begin,
                    space_base + variable.end,
                    space_base,
                    static_cast<std::byte*>(owner->block_.shared),
                    &variable,
                    nullptr,
                    owner};
    return {.base = space_base, .owner = owner};
}

BlockChecker::Target BlockChecker::find_target(abi::Space space, uint64_t address) {
    if (space == abi::Space::shared) return shared_target(address, 0);
    if (address - engine::kSharedBase < engine::kSpaceSize) return shared_target(address, engine::kSharedBase);
    if (address - engine::kLocalBase < 2 * engine::kSpaceSize) return {engine::kLocalBase, engine::kConstBase};
    Tracked* const memory = launch_->memory_at(*block_.spec->environment, address);
    if (!memory) return {};
    return {memory->base() + memory->begin,
            memory->base() + memory->end,
            memory->base(),
            memory->host - memory->begin,
            memory,
            memory};
}

bool BlockChecker::may_be_written(const abi::Window& window) const {
    for (uint32_t index = 0; index < block_.code->window_count; ++index) {
        const abi::Origin& origin = block_.code->origins[index];
        const abi::Window& other = block_.windows[index];
        if (!origin.writes || origin.kind == abi::OriginKind::parameters) continue;
        if (!block_.exact_windows[index]) return true;
        if (other.low < window.low + window.size && window.low < other.low + other.size) return true;
    }
    return false;
}

void BlockChecker::prepare(uint32_t number) {
    const abi::Probe& probe = block_.code->probes[number];
    const abi::Site& site = site_of(probe);
    Instruction& instruction = instructions_[number];
    Target& target = instruction.target;
    instruction.is_ready = true;
    if (site.space == abi::Space::local) {
        target = {probe.variable, probe.variable + probe.variable_size};
        instruction.is_bound = true;
        return;
    }
    const bool loads = site.kind == abi::SiteKind::load;
    instruction.is_ordered = probe.race_free || !wants_ordering();
    if (probe.variable_size) {
        target = shared_target(probe.variable, 0);
        instruction.is_bound = true;
    } else if (site.window != abi::kNoWindow && block_.exact_windows[site.window] && block_.windows[site.window].size) {
        const abi::Window& window = block_.windows[site.window];
        target = find_target(site.space, window.low);
        instruction.is_bound = true;
        const Tracked* const memory = target.memory;
        const bool is_private =
            memory && (memory->borrowed || (launch_->operation()->alone && !memory->host_visible()));
        instruction.is_ordered |= loads && (is_private || !wanted(Kind::missing_sync)) && !may_be_written(window);
    }
    if (instruction.is_ordered) return;

    const bool is_flag = probe.strong && !probe.within_block;
    const Source source{block_.code->text + site.stack, site.kind, probe.strong != 0, probe.within_block != 0};
    instruction.touch = {.record = loads          ? kRead
                                   : probe.strong ? kAtomic
                                                  : kWrite,
                         .conflicts = (loads ? kWithWrites : kWithAll) & ~(is_flag ? 1u << kAtomic : 0),
                         .size = size_of(site),
                         .cell = cell_of(0, number_of(source)),
                         .frontier = {}};
}

void BlockChecker::access(uint32_t number) {
    const abi::Probe& probe = block_.code->probes[number];
    const abi::Site& site = site_of(probe);
    const uint32_t size = size_of(site);
    if (probe.tail) note_tail(probe);
    const auto visit_group = [&](uint32_t first, uint64_t mask, const Survey& found) __attribute__((always_inline)) {
        for (uint32_t member = number; member < number + probe.group && found.aligned; ++member) {
            const uint64_t offset = offset_of(block_.code->probes[member]);
            const Lanes lanes{first, mask, found.low + offset, found.high + offset + size, found.consecutive};
            const Target& last = instructions_[member].target;
            last.holds(lanes.low, lanes.high) ? visit_in(last, member, lanes) : visit_elsewhere(member, lanes);
        }
    };
    for (uint32_t first = 0; first < block_.code->lanes; first += 64) {
        const uint64_t mask = block_.mask[first / 64], *const addresses = block_.addresses + first;
        if (mask == 0) continue;
        const Survey whole = survey(addresses, mask, size);
        const uint32_t lane = std::countr_zero(mask);
        if (whole.consecutive || !(mask >> lane & 2) || addresses[lane + 1] != addresses[lane] + size) {
            visit_group(first, mask, whole);
            continue;
        }
        for (uint64_t rest = mask, rows; rest != 0; rest &= ~rows) {
            const uint32_t row = std::countr_zero(rest) / kRow * kRow;
            const bool in_pairs = row % (2 * kRow) == 0 && (rest >> row & 1 << kRow) && (rest >> row & 1) &&
                                  addresses[row + kRow] == addresses[row] + kRow * size;
            rows = rest & ((uint64_t{1} << (in_pairs ? 2 * kRow : kRow)) - 1) << row;
            visit_group(first, rows, survey(addresses, rows, size));
        }
    }
    if (probe.strong && site.kind != abi::SiteKind::load && wants_ordering()) release(probe);
}

void BlockChecker::visit_elsewhere(uint32_t number, const Lanes& lanes) {
    Instruction& instruction = instructions_[number];
    if (!instruction.is_ready) prepare(number);
    Target& target = instruction.target;
    if (target.holds(lanes.low, lanes.high)) return visit_in(target, number, lanes);

    const abi::Probe& probe = block_.code->probes[number];
    const abi::Site& site = site_of(probe);
    if (!instruction.is_bound) {
        target = find_target(site.space, lanes.low);
        if (target.holds(lanes.low, lanes.high)) return visit_in(target, number, lanes);
    }
    for_each_bit(lanes.mask, [&](uint32_t lane) {
        const uint64_t address = block_.addresses[lanes.first + lane] + offset_of(probe), end = address + size_of(site);
        if (!instruction.is_bound && !target.holds(address, end)) target = find_target(site.space, address);
        if (target.holds(address, end))
            visit_in(target, number, {lanes.first, uint64_t{1} << lane, address, end, true});
        else if (target.owner || site.space == abi::Space::local)  // The engine knows the bounds of global memory.
            report_stray(number, lanes.first + lane, address);
    });
}

void BlockChecker::visit_in(const Target& target, uint32_t number, const Lanes& lanes) {
    if (!target.variable) return;
    const abi::Probe& probe = block_.code->probes[number];
    const abi::SiteKind kind = site_of(probe).kind;
    Instruction& instruction = instructions_[number];
    Variable& variable = *target.variable;
    const uint32_t first_lane = std::countr_zero(lanes.mask), last_lane = std::bit_width(lanes.mask) - 1;
    if (target.memory && target.memory->freed) return report_freed(target, probe, lanes.first + first_lane);

    if (!instruction.is_ordered) {
        const uint32_t thread = thread_at(lanes.first);
        const bool is_private = target.owner && block_.cluster.empty();
        Touch touch = instruction.touch;
        touch.cell += cell_of(clock_.now(), 0, thread);
        touch.frontier =
            clock_.frontier(is_private, (thread + first_lane) / kWarpSize, (thread + last_lane) / kWarpSize);
        touch.keeps_foreign = !clock_.has_learned();
        present_ = {&target, &probe, &lanes};
        const uint64_t start = offset_of(probe) - target.base, *const addresses = block_.addresses + lanes.first;
        if (lanes.consecutive && first_lane != last_lane) {
            variable.shadow->touch_run(touch, lanes.mask, lanes.low - target.base - first_lane * touch.size, *this);
        } else {
            // Plain stores to one place may differ in their values, so each counts.
            const uint64_t telling = touch.record == kWrite ? lanes.mask : without_repeats(addresses, lanes.mask);
            variable.shadow->touch_each(touch, telling, start, addresses, *this);
        }
    }

    const bool is_set = lanes.high - target.base <= variable.set_until.load(std::memory_order_relaxed);
    if (is_set && !carries_unset_ && !probe.switch_number) return;
    if (kind != abi::SiteKind::store) check_values(target, number, lanes);
    if (kind != abi::SiteKind::load && variable.starts_unset) note_store(target, number, lanes);

    const bool may_be_freed = target.memory && target.memory->kind == MemoryKind::heap;
    if (probe.switch_number && instruction.is_ordered && instruction.is_bound && !may_be_freed && !carries_unset_ &&
        variable.is_set_until(variable.end)) {
        switches_[probe.switch_number] = 0;
        if (target.memory) switches_at_start_[probe.switch_number] = 0;
    }
}

void BlockChecker::check_values(const Target& target, uint32_t number, const Lanes& lanes) {
    const abi::Probe& probe = block_.code->probes[number];
    Instruction& instruction = instructions_[number];
    Variable& variable = *target.variable;
    if (!instruction.unset.empty())
        for_each_bit(lanes.mask, [&](uint32_t lane) { instruction.unset[thread_at(lanes.first + lane)] = 0; });
    if (!variable.starts_unset || variable.is_set_until(lanes.high - target.base)) return;
    uint8_t* const set = variable.shadow->set_bytes();
    if (lanes.consecutive && !std::memchr(set + (lanes.low - target.base), 0, lanes.high - lanes.low)) return;

    const uint32_t size = size_of(site_of(probe));
    const uint64_t start = offset_of(probe) - target.base;
    for_each_bit(lanes.mask, [&](uint32_t bit) {
        const uint32_t lane = lanes.first + bit;
        const uint64_t offset = block_.addresses[lane] + start;
        const uint32_t unset = unset_bytes(set + offset, size);
        if (unset == 0) [[likely]]
            return;
        if (target.memory && !is_still_fresh(*target.memory, offset, size, unset))
            return variable.mark_set(offset, size);
        const uint32_t used = unset & probe.used, exported = unset & probe.exported;
        const uint64_t first = offset + std::countr_zero(used ? used : exported) % 32;
        const bool is_wholly_unset = std::popcount(unset) == static_cast<int>(size);
        if (used || (exported && ((probe.floating && is_wholly_unset) || is_in_long_gap(variable, first)))) {
            report_unset(target, probe, lane, first, used ? "used" : "copied to global memory");
        } else if (instruction.is_copied) {
            instruction.unset.resize(abi::kThreadSlots);
            instruction.unset[thread_at(lane)] = unset;
            carries_unset_ = true;
        }
    });
}

void BlockChecker::note_store(const Target& target, uint32_t number, const Lanes& lanes) {
    const abi::Probe& probe = block_.code->probes[number];
    Variable& variable = *target.variable;
    const uint32_t size = size_of(site_of(probe));
    const uint64_t start = offset_of(probe) - target.base, *const addresses = block_.addresses + lanes.first;
    if (lanes.high - target.base > variable.set_until.load(std::memory_order_relaxed)) {
        uint8_t* const set = variable.shadow->set_bytes();
        if (lanes.consecutive && lanes.high - lanes.low == std::popcount(lanes.mask) * size)
            std::memset(set + (lanes.low - target.base), 1, lanes.high - lanes.low);
        else if (size == 4)
            for_each_bit(lanes.mask, [&](uint32_t lane) { std::memset(set + (addresses[lane] + start), 1, 4); });
        else
            for_each_bit(lanes.mask, [&](uint32_t lane) { std::memset(set + (addresses[lane] + start), 1, size); });
    }
    if (!carries_unset_ || !probe.source || instructions_[probe.source - 1].unset.empty()) return;
    for_each_bit(lanes.mask, [&](uint32_t lane) {
        const uint64_t loaded = instructions_[probe.source - 1].unset[thread_at(lanes.first + lane)];
        for_each_bit(loaded >> probe.source_start & ((uint64_t{1} << size) - 1), [&](uint32_t byte) {
            variable.shadow->set_bytes()[addresses[lane] + start + byte] = 0;
            variable.note_unset(addresses[lane] + start + byte);
        });
    });
    std::ranges::fill(switches_, 1);
}

void BlockChecker::written(uint64_t address, uint64_t size) {
    const Target target = find_target(abi::Space::generic, address);
    if (target.variable && target.variable->starts_unset)
        target.variable->mark_set(address - target.base, std::min(size, target.high - address));
}

Log* BlockChecker::log_at(const abi::Probe& probe, uint32_t lane, bool create) {
    const uint64_t address = block_.addresses[lane];
    const bool is_shared = site_of(probe).space == abi::Space::shared;
    // A flag may be written and read at different widths.
    constexpr uint64_t kWordMask = ~uint64_t{3};
    if (!is_shared && address - engine::kSharedBase >= engine::kSpaceSize)
        return BlockClock::global_log(address & kWordMask, create);
    const Target target = shared_target(address, is_shared ? 0 : engine::kSharedBase);
    return target.owner->clock_.own_log((address - target.base) & kWordMask, create);
}

void BlockChecker::release(const abi::Probe& probe) {
    if (probe.releases)
        for_each_warp([&](uint32_t warp, uint32_t lanes, uint32_t) { clock_.fence(warp, lanes, probe.within_block); });
    if (!clock_.has_fenced() || (probe.floating && site_of(probe).kind == abi::SiteKind::atomic && !probe.releases))
        return;
    if (site_of(probe).space != abi::Space::shared) clock_.publish();
    engine::for_each_lane(block_.mask, block_.code->lanes,
                          [&](uint32_t lane) { clock_.release(thread_at(lane), *log_at(probe, lane, true)); });
}

void BlockChecker::acquire(const abi::Probe& probe) {
    if (!wants_ordering()) return;
    std::optional<uint64_t> address;
    View view;
    engine::for_each_lane(block_.mask, block_.code->lanes, [&](uint32_t lane) {
        if (std::exchange(address, block_.addresses[lane]) != block_.addresses[lane])
            view = BlockClock::view_of(log_at(probe, lane, false));
        if (view.log) clock_.acquire(thread_at(lane), view);
    });
}

}  // namespace cudaemu::checks
