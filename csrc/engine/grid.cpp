#include "engine/grid.h"

#include <cmath>
#include <list>
#include <mutex>
#include <utility>

#include "engine/clock.h"
#include "engine/cluster.h"
#include "engine/debugger.h"
#include "engine/float_mode.h"
#include "engine/kernel.h"
#include "engine/shares.h"

namespace cudaemu::engine {
namespace {

// In nanoseconds.
constexpr uint64_t kTimeSlice = 2'000'000;
constexpr double kLongestRun = 100'000, kShortestRun = 6'000;  // Of blocks that a worker takes at once.
constexpr double kTooShortToShare = 4'000;

Dim3 index_in(Dim3 size, uint64_t rank) {
    const uint64_t row = rank / size.x;
    return {static_cast<uint32_t>(rank % size.x), static_cast<uint32_t>(row % size.y),
            static_cast<uint32_t>(row / size.y)};
}

Tuner& loaded_tuner(const LaunchSpec& spec) {
    Tuner& tuner = spec.kernel->tuner(spec.block, spec.observer != nullptr);
    tuner.load();
    tuner.anticipate(spec.parameters, spec.block.volume());
    return tuner;
}

}  // namespace

// The unit of work is a cluster, which outside a launch with clusters is one block.
class Grid::State {
  public:
    explicit State(const LaunchSpec& launch)
        : spec(launch),
          tuner(loaded_tuner(launch)),
          clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
                   launch.grid.z / launch.cluster.z},
          total(clusters.volume()),
          // A block may wait for those before it, so they must start in order, as on a GPU.
          in_order(tuner.best().polls || tuner.for_debugger()),
          shares(total, in_order ? 1 : launch.workers) {}

    void fail(const Fault& cause) {
        const std::lock_guard lock(mutex);
        if (!fault) fault = cause;
        stop = true;
    }

    const LaunchSpec spec;
    Tuner& tuner;
    const Dim3 clusters;
    const uint64_t total;
    const bool in_order;
    std::atomic<bool> stop = false;

    Shares shares;
    std::atomic<uint64_t> done = 0;
    std::atomic<unsigned> workers = 0;
    std::atomic<bool> finished = false;

    std::atomic<bool> has_stalled = false;  // Spares most launches the lock.
    std::mutex mutex;
    std::list<Cluster> stalled;  // Oldest first.
    std::optional<Fault> fault;

    class Turn;
};

// One call of `work`.
class Grid::State::Turn {
  public:
    Turn(State& grid, unsigned worker)
        : grid_(grid), worker_(worker), per_unit_(grid.tuner.nanoseconds_per_block.load(std::memory_order_relaxed)) {}

    ~Turn() {
        recycle(std::move(block_));
        grid_.done += done_;
        // Every worker reads this at every launch, so a needless store costs them all a cache miss.
        std::atomic<float>& known = grid_.tuner.nanoseconds_per_block;
        if (timed_ && std::abs(per_unit_ - known.load(std::memory_order_relaxed)) > per_unit_ / 3)
            known.store(static_cast<float>(per_unit_), std::memory_order_relaxed);
    }

    // True if there may be more to do.
    bool run() {
        const DefaultFloatMode float_mode;
        time_ = now();
        for (const uint64_t deadline = time_ + kTimeSlice; time_ < deadline;) {
            if (grid_.stop.load(std::memory_order_relaxed)) return false;
            // After a stall, the likeliest cause is a block that has not started.
            if (!(last_stalled_ ? start_more() || resume_one() : resume_one() || start_more())) return false;
        }
        return true;
    }

  private:
    bool start_more() {
        if (grid_.has_stalled && is_full()) return false;
        const auto units_in = [&](double time) {
            return per_unit_ > 0 ? static_cast<uint64_t>(time / per_unit_) + 1 : 1;
        };
        uint64_t most = grid_.in_order ? 1 : units_in(kLongestRun);
        if (grid_.tuner.racing()) most = std::min(most, grid_.total / (2 * grid_.spec.workers) + 1);
        const Span span = grid_.shares.take(worker_, units_in(kShortestRun), most);
        if (span.size() == 0) return false;

        const bool debugged =
            grid_.tuner.for_debugger() && is_chosen(index_in(grid_.clusters, span.begin), grid_.spec.cluster);
        const abi::KernelCode& code = debugged ? *grid_.tuner.for_debugger() : grid_.tuner.pick(worker_);
        last_stalled_ = false;
        if (grid_.spec.cluster.volume() == 1)
            run_blocks(span, code);
        else
            for (uint64_t rank = span.begin; rank < span.end; ++rank) run_cluster(rank, code);
        const uint64_t elapsed = tick();
        grid_.tuner.record(worker_, code, span.size(), elapsed);
        per_unit_ = static_cast<double>(elapsed + 1) / static_cast<double>(span.size());
        timed_ = true;
        return true;
    }

    void run_blocks(Span span, const abi::KernelCode& code) {
        while (span.size() != 0 && !grid_.stop.load(std::memory_order_relaxed)) {
            if (!block_) block_ = acquire_block();
            block_->prepare(grid_.spec, code, grid_.stop);
            const Dim3 first = index_in(grid_.clusters, span.begin);
            const auto count = static_cast<uint32_t>(std::min<uint64_t>(span.size(), grid_.clusters.x - first.x));
            const bool ended = block_->start(first, count);
            const uint32_t completed = ended ? count : block_->ctaid_x - first.x;
            done_ += completed;
            span.begin += completed + !ended;
            if (ended) continue;
            std::list<Cluster> one;
            one.emplace_back(std::move(block_));
            advance(one);
        }
    }

    void run_cluster(uint64_t rank, const abi::KernelCode& code) {
        const Dim3 size = grid_.spec.cluster, index = index_in(grid_.clusters, rank);
        std::vector<std::unique_ptr<BlockState>> blocks(size.volume());
        for (auto& block : blocks) {
            block = acquire_block();
            block->prepare(grid_.spec, code, grid_.stop);
        }
        std::list<Cluster> one;
        one.emplace_back(std::move(blocks), Dim3{index.x * size.x, index.y * size.y, index.z * size.z});
        advance(one);
    }

    bool resume_one() {
        if (!grid_.has_stalled) return false;
        std::list<Cluster> one;
        {
            const std::lock_guard lock(grid_.mutex);
            if (grid_.stalled.empty()) return false;
            one.splice(one.end(), grid_.stalled, grid_.stalled.begin());
        }
        advance(one);
        tick();
        return true;
    }

    void advance(std::list<Cluster>& one) {
        last_stalled_ = !one.front().run();
        done_ += !last_stalled_;
        if (!last_stalled_) return;
        const std::lock_guard lock(grid_.mutex);
        grid_.has_stalled = true;
        grid_.stalled.splice(grid_.stalled.end(), one);
    }

    bool is_full() const {
        const std::lock_guard lock(grid_.mutex);
        return grid_.stalled.size() * grid_.spec.cluster.volume() >= grid_.spec.resident_blocks;
    }

    uint64_t tick() {
        const uint64_t before = std::exchange(time_, now());
        return time_ - before;
    }

    State& grid_;
    const unsigned worker_;
    double per_unit_;
    std::unique_ptr<BlockState> block_;
    uint64_t time_ = 0, done_ = 0;
    bool last_stalled_ = true;  // Or a slow poller could take every turn, and no other block start.
    bool timed_ = false;
};

std::shared_ptr<Kernel> make_kernel(CodeSource& source, std::string name) {
    return std::make_shared<Kernel>(source, std::move(name));
}

Grid::Grid(const LaunchSpec& spec) : state_(std::make_unique<State>(spec)) {}

Grid::~Grid() = default;

Progress Grid::work(unsigned worker, bool may_compile) {
    State& grid = *state_;
    if (may_compile && !grid.tuner.settled() && !grid.stop && grid.done < grid.total)
        grid.tuner.improve(
            static_cast<uint64_t>(static_cast<double>(grid.total - grid.done) * grid.tuner.nanoseconds_per_block));

    bool more = false;
    ++grid.workers;
    try {
        more = !grid.finished && State::Turn(grid, worker).run();
    } catch (const Fault& fault) {
        grid.fail(fault);
    } catch (const std::exception& error) {
        grid.fail({FaultKind::trap, std::string("cudaemu: the launch could not go on: ") + error.what()});
    }
    const bool last = --grid.workers == 0;
    const bool complete = grid.done == grid.total;
    if (!complete && !grid.stop) return more ? Progress::paused : Progress::drained;
    if (!(complete || last) || grid.finished.exchange(true)) return Progress::drained;
    if (!complete) grid.fail({FaultKind::interrupted, "cudaemu: interrupted: the kernel was stopped"});
    const std::lock_guard lock(grid.mutex);
    grid.stalled.clear();
    return Progress::finished;
}

bool Grid::worth_sharing() const {
    const double per_unit = state_->tuner.nanoseconds_per_block.load(std::memory_order_relaxed);
    return state_->total > 1 && (per_unit == 0 || per_unit * static_cast<double>(state_->total) > kTooShortToShare);
}

void Grid::interrupt() { state_->stop = true; }

uint64_t Grid::blocks_done() const { return state_->done * state_->spec.cluster.volume(); }

const std::optional<Fault>& Grid::fault() const { return state_->fault; }

}  // namespace cudaemu::engine
