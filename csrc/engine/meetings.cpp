#include "engine/meetings.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "engine/report.h"

namespace cudaemu::engine {
namespace {

using abi::SiteKind;

uint32_t reduce(SiteKind kind, uint32_t a, uint32_t b) {
    switch (kind) {
        case SiteKind::add:
            return a + b;
        case SiteKind::smin:
            return std::min<int32_t>(a, b);
        case SiteKind::smax:
            return std::max<int32_t>(a, b);
        case SiteKind::umin:
            return std::min(a, b);
        case SiteKind::umax:
            return std::max(a, b);
        case SiteKind::bit_and:
            return a & b;
        case SiteKind::bit_or:
            return a | b;
        default:
            return a ^ b;
    }
}

}  // namespace

Meetings::Meetings(BlockState& block) : block_(block), warps_((block.threads + kWarpSize - 1) / kWarpSize) {
    std::fill_n(block.absent, warps_, ~0u);
    for (uint32_t index = 0; index < block.strand_count; ++index) {
        const abi::Strand& strand = block.strand(index);
        if (strand.wait == 0) continue;
        const SiteKind kind = block.site_of(strand).kind;
        const bool meets = strand.wait & (abi::kWaitBarrier | abi::kWaitMeeting);
        WarpMasks& group = kind <= SiteKind::any            ? at_barrier_
                           : kind <= SiteKind::cluster_wait ? at_cluster_
                                                            : in_meeting_;
        for_each_lane(strand.mask, block.code->lanes, [&](uint32_t lane) {
            const uint32_t thread = block.rank(strand.gang, lane), bit = 1u << thread % kWarpSize;
            block.absent[thread / kWarpSize] &= ~bit;
            if (!meets) return;
            group[thread / kWarpSize] |= bit;
            kinds_[thread] = kind;
            if (strand.wait == abi::kWaitBarrier) block.sources[thread] = block.members[thread] = 0;
        });
    }
}

WarpMasks Meetings::release(bool lenient) {
    for (uint32_t warp = 0; warp < warps_; ++warp)
        if (in_meeting_[warp]) release_warp(warp, lenient);
    release_barriers();
    release_cluster_barrier();
    return released_;
}

uint32_t Meetings::lanes_of_kind(uint32_t warp, SiteKind kind) const {
    uint32_t lanes = 0;
    for_each_bit(in_meeting_[warp] | at_cluster_[warp],
                 [&](uint32_t lane) { lanes |= uint32_t{kinds_[warp * kWarpSize + lane] == kind} << lane; });
    return lanes;
}

void Meetings::release_warp(uint32_t warp, bool lenient) {
    const uint32_t first = warp * kWarpSize;
    for (uint32_t unseen = in_meeting_[warp]; unseen != 0;) {
        const uint32_t leader = first + std::countr_zero(unseen), members = block_.members[leader];
        const uint32_t same_kind = lanes_of_kind(warp, kinds_[leader]);
        uint32_t alike = 0;
        for_each_bit(same_kind,
                     [&](uint32_t lane) { alike |= uint32_t{block_.members[first + lane] == members} << lane; });
        unseen &= ~alike;
        const uint32_t expected = members & live(warp);
        if (expected & ~(lenient ? same_kind : alike)) continue;
        for_each_bit(alike, [&](uint32_t lane) { block_.results[first + lane] = result_of(first + lane, expected); });
        released_[warp] |= alike;
        if (block_.observer) block_.observer->lanes_met(warp, alike | expected);
    }
}

uint32_t Meetings::result_of(uint32_t thread, uint32_t participants) const {
    const uint64_t* const values = block_.values + (thread - thread % kWarpSize);
    const SiteKind kind = kinds_[thread];
    if (kind == SiteKind::shuffle) return static_cast<uint32_t>(values[block_.sources[thread] % kWarpSize]);
    uint32_t result = 0;
    bool first = true;
    for_each_bit(participants, [&](uint32_t lane) {
        const auto value = static_cast<uint32_t>(values[lane]);
        if (kind == SiteKind::ballot)
            result |= value << lane;
        else if (kind == SiteKind::match)
            result |= uint32_t{values[lane] == block_.values[thread]} << lane;
        else
            result = first ? value : reduce(kind, result, value);
        first = false;
    });
    return result;
}

// As in the hardware, barriers count whole warps.
void Meetings::release_barriers() {
    std::array<uint32_t, kBarrierCount> waiting{};
    for (uint32_t warp = 0; warp < warps_; ++warp) {
        if (live(warp) == 0 || at_barrier_[warp] != live(warp)) continue;
        const uint32_t leader = warp * kWarpSize + std::countr_zero(live(warp));
        const uint32_t number = block_.sources[leader] % kBarrierCount;
        if (kinds_[leader] == SiteKind::arrive) {
            ++block_.warps_arrived[number];
            if (block_.observer) block_.observer->warp_arrived(number, warp);
            released_[warp] |= live(warp);
        } else {
            waiting[number] |= 1u << warp;
        }
        complete_barrier(number, block_.members[leader], waiting[number]);
    }
    // Warps that arrived without waiting may have been counted after those that wait.
    for (uint32_t number = 0; number < kBarrierCount; ++number) {
        if (waiting[number] == 0) continue;
        const uint32_t warp = std::countr_zero(waiting[number]);
        complete_barrier(number, block_.members[warp * kWarpSize + std::countr_zero(live(warp))], waiting[number]);
    }
}

void Meetings::complete_barrier(uint32_t number, uint32_t threads, uint32_t& waiting_warps) {
    uint32_t expected = (threads + kWarpSize - 1) / kWarpSize;
    for (uint32_t warp = 0; threads == 0 && warp < warps_; ++warp) expected += live(warp) != 0;
    if (block_.warps_arrived[number] + std::popcount(waiting_warps) < expected) return;

    const auto for_each_thread = [&](auto visit) {
        for_each_bit(waiting_warps, [&](uint32_t warp) {
            for_each_bit(live(warp), [&](uint32_t lane) { visit(warp * kWarpSize + lane); });
        });
    };
    uint32_t voters = 0, votes = 0;
    for_each_thread([&](uint32_t thread) { ++voters, votes += block_.values[thread] != 0; });
    for_each_thread([&](uint32_t thread) {
        const SiteKind kind = kinds_[thread];
        block_.results[thread] = kind == SiteKind::count ? votes : kind == SiteKind::all ? votes == voters : votes != 0;
    });
    for_each_bit(waiting_warps, [&](uint32_t warp) { released_[warp] |= live(warp); });
    if (block_.observer)
        block_.observer->barrier_opened(number, waiting_warps, threads == 0 && block_.warps_arrived[number] == 0);
    block_.warps_arrived[number] = waiting_warps = 0;
}

void Meetings::release_cluster_barrier() {
    if (std::ranges::none_of(at_cluster_, std::identity{})) return;
    for (uint32_t warp = 0; warp < warps_; ++warp) {
        const uint32_t arriving = lanes_of_kind(warp, SiteKind::cluster_arrive);
        block_.at_cluster_barrier[warp] |= arriving;
        released_[warp] |= arriving;
        if (block_.observer && arriving) block_.observer->arrived_in_cluster(warp, arriving);
    }
    const auto for_each_block = [&](auto visit) {
        if (block_.cluster.empty()) visit(block_);
        for (const auto& block : block_.cluster) visit(*block);
    };
    bool complete = true;
    for_each_block([&](const BlockState& block) {
        for (uint32_t warp = 0; warp < warps_; ++warp)
            complete &= (block.at_cluster_barrier[warp] | block.absent[warp]) == ~0u;
    });
    if (complete && block_.observer) for_each_block([](BlockState& block) { block.observer->cluster_opened(); });
    if (complete)
        for_each_block(
            [](BlockState& block) { block.past_cluster_barrier = std::exchange(block.at_cluster_barrier, {}); });
    for (uint32_t warp = 0; warp < warps_; ++warp) {
        const uint32_t passing = lanes_of_kind(warp, SiteKind::cluster_wait) & block_.past_cluster_barrier[warp];
        block_.past_cluster_barrier[warp] &= ~passing;
        released_[warp] |= passing;
        if (block_.observer && passing) block_.observer->passed_in_cluster(warp, passing);
    }
}

void Meetings::report_deadlock() const {
    std::string message = "cudaemu: deadlock: every thread of the block is waiting for others that can never come";
    std::array<const abi::Strand*, abi::kThreadSlots> strand_of{};
    for (uint32_t index = 0; index < block_.strand_count; ++index) {
        const abi::Strand& strand = block_.strand(index);
        if (strand.wait == 0) continue;
        for_each_lane(strand.mask, block_.code->lanes,
                      [&](uint32_t lane) { strand_of[block_.rank(strand.gang, lane)] = &strand; });
    }
    std::vector<const abi::Site*> reported;
    for (uint32_t thread = 0; thread < block_.threads; ++thread) {
        const abi::Strand* const strand = strand_of[thread];
        if (!strand || std::ranges::count(reported, &block_.site_of(*strand))) continue;
        const abi::Site& site = *reported.emplace_back(&block_.site_of(*strand));
        const std::string instruction = block_.code->text + site.instruction;
        message += "\n waiting at " + instruction;
        if (instruction.starts_with("mbarrier")) message += " (check its count, its parity and its expected bytes)";
        message += "\n" + Place{block_, site, strand->gang, thread % block_.code->lanes_per_block}.describe();
    }
    throw Fault{FaultKind::deadlock, message};
}

}  // namespace cudaemu::engine
