// Whether a doubtful access is a bug, and the words for it.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "checks/block_checker.h"
#include "checks/launch_checker.h"

namespace cudaemu::checks {
namespace {

using namespace std::chrono_literals;
using engine::kWarpSize;

// What is wrong at a probe. Races count up from the last, by the other instruction's number.
enum Problem : uint32_t { kStray = 1, kUnset, kFreed, kRace };

// Another worker records its store just before it makes it.
constexpr auto kTimeToStore = 200ms;

const char* verb_of(abi::SiteKind kind) {
    return kind == abi::SiteKind::load ? "read" : kind == abi::SiteKind::store ? "write" : "atomic";
}

}  // namespace

Actor BlockChecker::actor(const abi::Probe& probe, uint32_t thread) const {
    return Actor::at({block_, site_of(probe), thread / block_.code->lanes, thread % block_.code->lanes});
}

void BlockChecker::report_here(Finding finding, const std::string& identity) const {
    finding.parties.push_back({"launched", {.host = launch_->operation()->submitted}});
    finding.kind == Kind::uninitialized ? suspect(std::move(finding)) : void(report(finding, identity));
}

std::string BlockChecker::describe(const abi::Probe& probe) const {
    const abi::Site& site = site_of(probe);
    return std::to_string(site.element_size * site.element_count) + "-byte " + verb_of(site.kind);
}

bool BlockChecker::is_new(const abi::Probe& probe, uint32_t problem) {
    return reported_.insert(static_cast<uint64_t>(&probe - block_.code->probes) << 32 | problem).second;
}

void BlockChecker::examine(const Doubt& doubt) {
    const abi::Probe& probe = *present_.probe;
    const Stamp stamp = stamp_of(doubt.earlier);
    const Source& other = source_of(doubt.earlier);
    const bool is_own = clock_.is_own(stamp);
    if (probe.strong && other.strong &&
        (is_own || !(probe.within_block || other.within_block) || present_.target->owner))
        return;
    const uint32_t problem = kRace + source_number(doubt.earlier);
    if (!reported_.empty() && reported_.contains(static_cast<uint64_t>(&probe - block_.code->probes) << 32 | problem))
        return;
    if (clock_.follows(doubt.earlier, thread_at(present_.lanes->first + doubt.lane))) return;

    const bool both_store = site_of(probe).kind == abi::SiteKind::store && other.kind == abi::SiteKind::store;
    if (both_store && is_own && writes_same_value(doubt, true)) return;
    const std::optional<Owner> owner = owner_of(stamp);
    if (!owner ||
        (both_store && !is_own && owner->operation == launch_->operation() && writes_same_value(doubt, false)))
        return;
    is_new(probe, problem);
    report_race(doubt, *owner);
}

// Threads that all set a flag to one value race only in name.
bool BlockChecker::writes_same_value(const Doubt& doubt, bool is_own) const {
    const abi::Site& site = site_of(*present_.probe);
    const uint32_t lanes = block_.code->lanes, lane = present_.lanes->first + doubt.lane;
    const uint64_t start = present_.target->base + doubt.offset - block_.addresses[lane];
    const auto stored = [&](uint32_t by, uint64_t byte) {
        return block_.data[(byte / site.element_size * lanes + by) * site.element_size + byte % site.element_size];
    };
    const uint32_t rival = thread_of(doubt.earlier) - thread_at(0);
    const bool is_beside = is_own && rival < lanes && (block_.mask[rival / 64] >> rival % 64 & 1) &&
                           block_.addresses[rival] == block_.addresses[lane];
    const auto* const memory = reinterpret_cast<const volatile uint8_t*>(present_.target->host + doubt.offset);
    const auto is_same = [&] {
        for (uint32_t byte = 0; byte < doubt.size; ++byte)
            if (stored(lane, start + byte) != (is_beside ? stored(rival, start + byte) : memory[byte])) return false;
        return true;
    };
    if (is_same()) return true;
    for (const auto deadline = Clock::now() + kTimeToStore; !is_own && !is_same() && Clock::now() < deadline;) {
        if (!wanted(Kind::race) || has_reported(Kind::race)) return false;  // A real race would wait each time.
        std::this_thread::sleep_for(50us);
    }
    return is_same();
}

void BlockChecker::report_race(const Doubt& doubt, const Owner& owner) {
    const abi::Probe& probe = *present_.probe;
    const Target& target = *present_.target;
    const uint32_t thread = thread_at(present_.lanes->first + doubt.lane);
    const Source& other = source_of(doubt.earlier);
    const bool writes = site_of(probe).kind != abi::SiteKind::load, other_writes = doubt.record < kRead;
    const char* other_verb = other.kind == abi::SiteKind::atomic ? "atomic" : other_writes ? "write" : "read";
    const Actor present = actor(probe, thread), earlier = owner.actor(doubt.earlier);
    const std::string where =
        "byte " + std::to_string(doubt.offset - target.variable->begin) + " of " + target.variable->description;
    if (owner.operation != launch_->operation())
        return report_missing_sync({*launch_->operation(), present, verb_of(site_of(probe).kind), writes},
                                   {*owner.operation, earlier, other_verb, other_writes}, where);
    if (!wanted(Kind::race)) return;

    const bool in_block = clock_.is_own(stamp_of(doubt.earlier));
    const bool in_warp = in_block && thread_of(doubt.earlier) / kWarpSize == thread / kWarpSize;
    const char* advice = in_block
                             ? "Put a __syncthreads() between them, or use atomics."
                             : "Blocks run in any order. Use atomics, a __threadfence() and a flag, or two kernels.";
    if (in_warp)
        advice = "Lanes need not run in step. Put a __syncwarp() or __syncthreads() between them, or use atomics.";
    if (probe.strong && other.strong) advice = "An atomic with block scope is atomic only within its block.";
    Finding finding{Kind::race,
                    describe(probe) + " at " + where + " is not ordered with " + (*other_verb == 'a' ? "an " : "a ") +
                        other_verb + " by another " +
                        (in_warp    ? "lane of the warp"
                         : in_block ? "warp"
                                    : "block"),
                    {{"", present}, {std::string("the other ") + other_verb, earlier}},
                    advice};
    if (target.memory) target.memory->history->add_parties(finding);
    note_unordered(present);
    note_unordered(earlier);
    const bool blames_present = writes && (!other_writes || !probe.strong);
    report_here(finding, (blames_present ? present : earlier).lines());
}

void BlockChecker::report_stray(uint32_t number, uint32_t lane, uint64_t address) {
    const abi::Probe& probe = block_.code->probes[number];
    const abi::Site& site = site_of(probe);
    const Instruction& instruction = instructions_[number];
    const Target& target = instruction.target;
    const uint64_t size = site.element_size * site.element_count;
    const auto offset =
        static_cast<uint32_t>(address - target.base) & (target.owner == this ? ~0u : (1u << abi::kRankShift) - 1);
    // What leaves the space altogether is a fault, which the engine is about to raise.
    const uint64_t limit = target.owner ? block_.shared_limit() : block_.local_size;
    if (offset + size > limit || (target.owner && offset < block_.code->shared_begin)) return;
    if (!wanted(Kind::out_of_bounds) || !is_new(probe, kStray)) return;

    const Actor culprit = actor(probe, thread_at(lane));
    report_here({Kind::out_of_bounds, describe(probe) + " " + locate(probe, offset), {{"", culprit}}}, culprit.lines());
}

// Where a shared or local address lies, in relation to the variable that it was meant for.
std::string BlockChecker::locate(const abi::Probe& probe, int64_t offset) const {
    int64_t begin = probe.variable, end = begin + probe.variable_size;
    std::string what = "a " + std::to_string(probe.variable_size) + "-byte local array";
    int64_t least = INT64_MAX;
    for (const Variable& variable : variables_) {
        const int64_t low = variable.begin, high = variable.end;
        const int64_t distance =
            probe.variable_size ? std::abs(low - probe.variable) : std::max(low - offset, offset - high);
        if (site_of(probe).space == abi::Space::local || distance >= least || low == high) continue;
        least = distance, begin = low, end = high, what = variable.description;
    }
    if (offset < begin) return std::to_string(begin - offset) + " bytes before the start of " + what;
    return (offset <= end ? "just" : std::to_string(offset - end) + " bytes") + " past the end of " + what;
}

void BlockChecker::report_unset(const Target& target, const abi::Probe& probe, uint32_t lane, uint64_t offset,
                                const char* fate) {
    if (!is_new(probe, kUnset)) return;
    // CUB reads past the valid items of its own tiles on purpose, and discards what it computes from them.
    if (target.owner && is_in_library(actor(probe, thread_at(lane)).frames().front())) return;
    Finding finding{Kind::uninitialized,
                    "byte " + std::to_string(offset - target.variable->begin) + " of " + target.variable->description +
                        " is " + fate + ", but nothing has set it",
                    {{"", actor(probe, thread_at(lane))}},
                    target.memory ? "Set it first, with cudaMemset, a copy of enough bytes, or a kernel."
                                  : "Shared memory starts as garbage in every block. Set it before it is read."};
    if (target.memory) target.memory->history->add_parties(finding);
    report_here(finding, {});
}

void BlockChecker::report_freed(const Target& target, const abi::Probe& probe, uint32_t lane) {
    if (!wanted(Kind::use_after_free) || !is_new(probe, kFreed)) return;
    Finding finding{Kind::use_after_free,
                    describe(probe) + " in freed memory, which was " + target.variable->description,
                    {{"", actor(probe, thread_at(lane))}}};
    target.memory->history->add_parties(finding);
    report_here(finding, finding.parties.front().actor.lines());
}

void BlockChecker::strayed(const engine::Place& place, uint64_t address, bool is_global, const std::string& what) {
    const auto freed = is_global ? find_freed(address) : nullptr;
    Finding finding{freed ? Kind::use_after_free : Kind::out_of_bounds, what, {{"", Actor::at(place)}}};
    if (!wanted(finding.kind)) return;
    const std::span probes(block_.code->probes, block_.code->probe_count);
    const auto probe = std::ranges::find_if(probes, [&](const abi::Probe& one) {
        return one.kind == abi::ProbeKind::access && &site_of(one) == &place.site;
    });
    if (!is_global && probe != probes.end() && probe->variable_size && block_.cluster.empty() &&
        probe->variable != (place.site.space == abi::Space::shared ? block_.code->shared_end : UINT32_MAX))
        finding.summary = describe(*probe) + " " + locate(*probe, static_cast<int32_t>(address));

    const uint32_t window = place.site.window;
    const bool is_traced = is_global && window != abi::kNoWindow && block_.exact_windows[window];
    if (const auto history = freed       ? freed
                             : is_global ? find_nearest(is_traced ? block_.windows[window].low : address)
                                         : nullptr)
        history->add_parties(finding);
    finding.parties.push_back({"launched", {.host = launch_->operation()->submitted}});
    throw engine::Fault{engine::FaultKind::illegal_address, report(finding, finding.parties.front().actor.lines())};
}

}  // namespace cudaemu::checks
