#include "engine/cluster.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "engine/meetings.h"

namespace cudaemu::engine {
namespace {

// Rounds with polling in them, after which other blocks get a turn even though these seem to be getting somewhere.
constexpr int kPollingRounds = 256;

uint32_t mask_words(const BlockState& block) { return (block.code->lanes + 63) / 64; }

void retire(BlockState& block) {
    block.strand_count = 0;
    block.barriers_used = true;
    std::ranges::fill(block.absent, ~0u);
}

// Makes the released threads ready, parting them from the rest of their strands.
bool wake(BlockState& block, const WarpMasks& released) {
    bool woken = false;
    for (uint32_t index = 0, count = block.strand_count; index < count; ++index) {
        abi::Strand& strand = block.strand(index);
        if (!(strand.wait & (abi::kWaitBarrier | abi::kWaitMeeting))) continue;
        std::array<uint64_t, abi::kMaskWords> going{}, staying{};
        for_each_lane(strand.mask, block.code->lanes, [&](uint32_t lane) {
            const uint32_t thread = block.rank(strand.gang, lane);
            (released[thread / kWarpSize] >> thread % kWarpSize & 1 ? going : staying)[lane / 64] |= uint64_t{1}
                                                                                                     << lane % 64;
        });
        if (std::ranges::none_of(going, std::identity{})) continue;
        if (std::ranges::any_of(staying, std::identity{})) std::ranges::copy(staying, block.copy_strand(strand).mask);
        std::ranges::copy(going, strand.mask);
        strand.wait = abi::kWaitReady;
        woken = true;
    }
    return woken;
}

bool have_equal_scalars(const BlockState& block, const abi::Strand& a, const abi::Strand& b) {
    const uint64_t live = block.code->resume_points[a.resume].live_scalars;
    const auto *ours = reinterpret_cast<const uint64_t*>(&a + 1), *theirs = reinterpret_cast<const uint64_t*>(&b + 1);
    for (uint32_t slot = 0; slot < (block.code->strand_size - sizeof a) / sizeof(uint64_t); ++slot)
        if ((slot >= 64 || live >> slot & 1) && ours[slot] != theirs[slot]) return false;
    return true;
}

// Joins the strands of a gang that are about to do the same thing, and drops those that have ended.
void tidy(BlockState& block) {
    std::vector<uint32_t> order(block.strand_count);
    std::iota(order.begin(), order.end(), 0);
    const auto key = [&](uint32_t index) {
        const abi::Strand& strand = block.strand(index);
        return std::tuple(strand.wait, strand.gang, strand.resume);
    };
    std::ranges::sort(order, {}, key);
    for (size_t first = 0; first < order.size(); ++first) {
        abi::Strand& kept = block.strand(order[first]);
        if (!(kept.wait & (abi::kWaitReady | abi::kWaitYield))) continue;
        for (size_t next = first + 1; next < order.size(); ++next) {
            abi::Strand& other = block.strand(order[next]);
            if (other.wait == 0) continue;
            if (key(order[next]) != key(order[first])) break;
            if (!have_equal_scalars(block, kept, other)) continue;
            for (uint32_t word = 0; word < mask_words(block); ++word) kept.mask[word] |= other.mask[word];
            other.wait = 0;
        }
    }
    uint32_t count = 0;
    for (uint32_t index = 0; index < block.strand_count; ++index)
        if (block.strand(index).wait != 0)
            std::memmove(&block.strand(count++), &block.strand(index), block.code->strand_size);
    block.strand_count = count;
}

// What a round found in the blocks.
struct Round {
    bool woke = false;
    bool polling = false;
    uint64_t fingerprint = 0;  // Of where the threads are.
};

void take_turn(BlockState& block, bool lenient, Round& round) {
    round.woke |= wake(block, Meetings(block).release(lenient));
    tidy(block);
    uint32_t waits = 0;
    for (uint32_t index = 0; index < block.strand_count; ++index) {
        const abi::Strand& strand = block.strand(index);
        waits |= strand.wait;
        round.polling |= strand.wait == abi::kWaitYield && block.site_of(strand).kind != abi::SiteKind::spin;
        for (uint32_t word = 0; word < mask_words(block); ++word)
            round.fingerprint = (round.fingerprint * 31 + strand.resume) * 0x9E3779B97F4A7C15 + strand.mask[word];
    }
    round.woke |= std::exchange(block.progressed, 0) != 0;
    // Generated code passes plain barriers by itself only if that needs no tidying, and no counting of arrivals.
    const bool irregular = block.strand_count > block.gangs || block.warps_arrived[0] != 0;
    block.pending = irregular ? abi::kWaitForked : 0;
    if (block.strand_count == 0) return retire(block);
    if (!(waits & (abi::kWaitReady | abi::kWaitYield))) return;
    if (block.run(abi::kWaitReady | abi::kWaitYield) == 0) {
        retire(block);
        round.woke = true;  // The others of its cluster may have been waiting for it.
    }
}

}  // namespace

Cluster::Cluster(std::unique_ptr<BlockState> block) { blocks_.push_back(std::move(block)); }

Cluster::Cluster(std::vector<std::unique_ptr<BlockState>> blocks, Dim3 corner) : blocks_(std::move(blocks)) {
    for (const auto& block : blocks_) block->cluster = blocks_;
    const Dim3 size = blocks_[0]->spec->cluster;
    for (uint32_t rank = 0; rank < blocks_.size(); ++rank) {
        const Dim3 index{corner.x + rank % size.x, corner.y + rank / size.x % size.y,
                         corner.z + rank / size.x / size.y};
        if (blocks_[rank]->start(index, 1)) retire(*blocks_[rank]);
    }
}

Cluster::~Cluster() {
    for (auto& block : blocks_) recycle(std::move(block));
}

bool Cluster::run() {
    uint64_t last_fingerprint = 0;
    int idle_rounds = 0;
    for (int polling_rounds = 0;;) {
        Round round;
        BlockState* unfinished = nullptr;
        for (const auto& block : blocks_) {
            if (block->strand_count != 0) take_turn(*block, idle_rounds > 1, round);
            if (block->strand_count != 0 && !unfinished) unfinished = block.get();
        }
        if (!unfinished) return true;
        const bool moved = round.fingerprint != std::exchange(last_fingerprint, round.fingerprint);
        if (round.polling && (!moved || ++polling_rounds == kPollingRounds)) return false;
        // One idle round may only have taken note of threads that exited.
        idle_rounds = round.woke || round.polling || moved ? 0 : idle_rounds + 1;
        if (idle_rounds > 2) Meetings(*unfinished).report_deadlock();
    }
}

}  // namespace cudaemu::engine
