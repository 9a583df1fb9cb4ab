// Decides which of a block's stopped threads may go on: barriers, and meetings within a warp.
#pragma once

#include "engine/block.h"

namespace cudaemu::engine {

// Where each thread of a block is waiting, and what that lets them do.
class Meetings {
  public:
    // Also brings `block.absent` up to date.
    explicit Meetings(BlockState& block);

    // The threads whose wait is over. Their results are in the mailbox.
    // With `lenient`, lanes that name different members may meet, as they often can on a GPU.
    WarpMasks release(bool lenient);

    [[noreturn]] void report_deadlock() const;

  private:
    uint32_t live(uint32_t warp) const { return ~block_.absent[warp]; }
    uint32_t lanes_of_kind(uint32_t warp, abi::SiteKind kind) const;

    void release_warp(uint32_t warp, bool lenient);
    uint32_t result_of(uint32_t thread, uint32_t participants) const;
    void release_barriers();
    void complete_barrier(uint32_t number, uint32_t threads, uint32_t& waiting_warps);
    void release_cluster_barrier();

    BlockState& block_;
    uint32_t warps_;
    abi::SiteKind kinds_[abi::kThreadSlots];
    WarpMasks at_barrier_{}, at_cluster_{}, in_meeting_{}, released_{};
};

}  // namespace cudaemu::engine
