// The checks of the blocks that run in one BlockState. Meetings are in block_checker.cpp, accesses in
// block_accesses.cpp, and the reports of accesses in block_reports.cpp.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "checks/allocations.h"
#include "checks/block_clock.h"
#include "engine/block.h"

namespace cudaemu::checks {

namespace abi = engine::abi;

class LaunchChecker;

class BlockChecker final : public engine::BlockObserver, Judge {
  public:
    explicit BlockChecker(engine::BlockState& block) : block_(block) {}

    void join_launch(LaunchChecker& launch);

    void observe(uint32_t probe) override;
    void lanes_met(uint32_t warp, uint32_t lanes) override { clock_.meet(warp, lanes); }
    void warp_arrived(uint32_t barrier, uint32_t warp) override;
    void barrier_opened(uint32_t barrier, uint32_t waiting_warps, bool for_whole_block) override;
    void arrived_in_cluster(uint32_t warp, uint32_t lanes) override;
    void cluster_opened() override;
    void passed_in_cluster(uint32_t warp, uint32_t lanes) override;
    void written(uint64_t address, uint64_t size) override;
    void strayed(const engine::Place& place, uint64_t address, bool is_global, const std::string& what) override;

  private:
    // The addresses from `low` to `high`, as some instruction writes them, and the memory that they are in.
    struct Target {
        uint64_t low = 0, high = 0;
        uint64_t base = 0;              // The address of the shadow's offset 0,
        std::byte* host = nullptr;      // and the bytes there.
        Variable* variable = nullptr;   // Null for memory that is not checked.
        Tracked* memory = nullptr;      // If it is global.
        BlockChecker* owner = nullptr;  // If it is shared.

        bool holds(uint64_t first, uint64_t end) const { return first >= low && end <= high && first < end; }
    };

    // What is known of a probe in this launch.
    struct Instruction {
        Target target;  // The last that it reached.
        bool is_ready = false;
        bool is_bound = false;    // It may reach no other.
        bool is_ordered = false;  // Nothing can race with it.
        bool is_copied = false;
        Touch touch;
        std::vector<uint32_t> unset;  // For each thread, the unset bytes that it loaded last. Empty if there were none.
    };

    // Some of 64 lanes from `first`, with their addresses between `low` and `high`.
    struct Lanes {
        uint32_t first;
        uint64_t mask;
        uint64_t low, high;
        bool consecutive;
    };

    // One thread at one probe.
    struct Visit {
        const abi::Probe* probe = nullptr;
        uint32_t thread = 0;
    };

    template <class Function>
    void for_each_warp(Function function) const;
    uint32_t first_thread() const;
    uint32_t thread_at(uint32_t lane) const { return block_.gang * block_.code->lanes + lane; }
    const abi::Site& site_of(const abi::Probe& probe) const { return block_.code->sites[probe.site]; }
    Actor actor(const abi::Probe& probe, uint32_t thread) const;
    void report_here(Finding finding, const std::string& identity) const;

    void list_variables();
    void begin_block();
    void meet(const abi::Probe& probe);
    void arrive(const abi::Probe& probe);
    void note_tail(const abi::Probe& probe);
    void open_barrier();
    void release_all(uint32_t warp, uint32_t lanes, Log& log);
    Log& cluster_log();
    void report_divergence(Visit waiting, Visit other);

    void prepare(uint32_t number);
    bool may_be_written(const abi::Window& window) const;
    Target find_target(abi::Space space, uint64_t address);
    Target shared_target(uint64_t address, uint64_t space_base);
    void access(uint32_t number);
    void visit_elsewhere(uint32_t number, const Lanes& lanes);
    void visit_in(const Target& target, uint32_t number, const Lanes& lanes);
    void check_values(const Target& target, uint32_t number, const Lanes& lanes);
    void note_store(const Target& target, uint32_t number, const Lanes& lanes);
    Log* log_at(const abi::Probe& probe, uint32_t lane, bool create);
    void release(const abi::Probe& probe);
    void acquire(const abi::Probe& probe);

    void examine(const Doubt& doubt) override;
    bool writes_same_value(const Doubt& doubt, bool is_own) const;
    void report_race(const Doubt& doubt, const Owner& owner);
    void report_stray(uint32_t number, uint32_t lane, uint64_t address);
    void report_unset(const Target& target, const abi::Probe& probe, uint32_t lane, uint64_t offset, const char* fate);
    void report_freed(const Target& target, const abi::Probe& probe, uint32_t lane);
    std::string locate(const abi::Probe& probe, int64_t offset) const;
    std::string describe(const abi::Probe& probe) const;
    bool is_new(const abi::Probe& probe, uint32_t problem);

    engine::BlockState& block_;
    LaunchChecker* launch_ = nullptr;
    BlockClock clock_;
    std::vector<Instruction> instructions_;
    std::vector<uint8_t> switches_, switches_at_start_;
    std::unordered_set<uint64_t> reported_;
    bool carries_unset_ = false;

    std::unique_ptr<Shadow> shared_;
    std::deque<Variable> variables_;  // By address.

    // Since the last barrier.
    std::array<uint32_t, engine::kWarpSize> arrived_{};  // By warp.
    Visit first_arrival_, first_in_tail_;
    View cluster_view_;

    // The access that `examine` is asked about.
    struct {
        const Target* target;
        const abi::Probe* probe;
        const Lanes* lanes;
    } present_ = {};
};

// Calls `function(warp, lanes, first)` for each warp that has active lanes. `first` is where its lane 0 is in the gang.
template <class Function>
void BlockChecker::for_each_warp(Function function) const {
    for (uint32_t lane = 0; lane < block_.code->lanes; lane += engine::kWarpSize) {
        const uint32_t thread = thread_at(lane), skipped = thread % engine::kWarpSize;
        if (const auto lanes = static_cast<uint32_t>(block_.mask[lane / 64] >> lane % 64) << skipped)
            function(thread / engine::kWarpSize, lanes, lane - skipped);
    }
}

}  // namespace cudaemu::checks
