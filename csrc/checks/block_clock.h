// Happens-before for the threads of one block.
//
// The block has one clock, which ticks at each barrier, warp meeting and fence. What a thread knows of its own block
// is a few stamps: all before the last barrier, and for its warp, all before their last meeting. What it learns through
// a flag is a prefix of that flag's log of releases, so that acquiring costs the same however many blocks released.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "checks/operations.h"
#include "engine/block.h"

namespace cudaemu::checks {

struct Knowledge;
struct Log;
struct Records;

// A prefix of a log.
struct View {
    const Log* log = nullptr;
    size_t length = 0;

    bool operator==(const View&) const = default;
};

// A launch is starting or has ended. Flags are forgotten when one starts that nothing earlier can matter to.
void launch_started(const Operation& operation);
void launch_ended();

class BlockClock {
  public:
    void join_launch(OperationPtr operation, uint32_t threads);
    void begin_block(engine::Dim3 index);

    Stamp now() const { return now_; }
    bool has_learned() const { return has_learned_; }
    bool has_fenced() const { return latest_fence_[0] > first_; }
    bool is_own(Stamp stamp) const;

    // For the threads of these warps. Memory that `is_private` has no cells of other blocks that still matter.
    Frontier frontier(bool is_private, uint32_t first_warp, uint32_t last_warp) const;

    // Whether the access in `cell` happens before what `thread` does now.
    bool follows(Cell cell, uint32_t thread);

    void pass_barrier();
    void meet(uint32_t warp, uint32_t lanes);
    void fence(uint32_t warp, uint32_t lanes, bool within_block);

    // The log of a flag in global memory, of one in this block's shared memory, or of one of its barriers.
    // Without `create`, null if nothing has been released there.
    static Log* global_log(uint64_t address, bool create);
    Log* own_log(uint64_t key, bool create);

    // What came before the thread's last fence becomes known to those who acquire the log later.
    void release(uint32_t thread, Log& log);
    void release_at_barrier(uint32_t thread, Log& log);
    void acquire(uint32_t thread, View view);
    static View view_of(const Log* log);

    // Before other blocks can come by anything that this one has released.
    void publish();

  private:
    using Row = std::array<Stamp, engine::kWarpSize>;
    using Fence = std::array<Stamp, 2>;  // The last of any scope, and the last that reaches other blocks.

    struct Thread {
        Fence fence{};
        const Knowledge* learned = nullptr;
        const Log* released_to = nullptr;
        Stamp released_at = 0;
    };

    // A stamp that is known to come before all the threads that have learned these.
    struct Shortcut {
        Stamp stamp = 0;
        const Knowledge *common = nullptr, *learned = nullptr;
    };

    Stamp tick();
    void take_chunk();
    Records& records();
    const Knowledge* merge(const Knowledge* older, const Knowledge* newer);
    void append(uint32_t thread, Fence fence, Log& log);
    void share_among(uint32_t warp, uint32_t lanes);

    OperationPtr operation_;
    std::shared_ptr<Chunk> chunk_;
    uint32_t thread_count_ = 0;

    engine::Dim3 index_;
    std::vector<Stamp> earlier_chunks_;  // The present block's.
    // The block's first stamp, the first of its latest unbroken span, and the present one.
    Stamp first_ = 0, span_ = 0, now_ = 0;

    // Stamps that are left from earlier blocks lie below `first_`, and so do no harm.
    Stamp barrier_ = 0, latest_meeting_ = 0;
    Row meeting_{};          // For each warp, the last of all its lanes.
    std::vector<Row> rows_;  // For each thread and each lane of its warp, after meetings of some lanes only.
    Stamp latest_partial_meeting_ = 0;
    Fence common_fence_{}, latest_fence_{};

    std::array<Thread, 1024> threads_;
    const Knowledge *common_ = nullptr, *latest_acquired_ = nullptr;
    bool has_learned_ = false, threads_have_learned_ = false;
    std::shared_ptr<Records> records_;
    std::array<Shortcut, 64> shortcuts_;
};

}  // namespace cudaemu::checks
