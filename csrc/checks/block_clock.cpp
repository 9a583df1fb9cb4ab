#include "checks/block_clock.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <unordered_map>

namespace cudaemu::checks {

using engine::for_each_bit;
using engine::kWarpSize;

// A view of a log, and all that `older` and `newer` hold. Any of the three may be missing.
struct Knowledge {
    View view;
    const Knowledge *older, *newer;
    mutable uint64_t search = 0;  // The last that came by.
};

// What a thread knew of its own block, and had learned, when it released.
struct Release {
    uint32_t thread;
    std::array<Stamp, 2> fence;
    Stamp time, barrier, meeting;
    const std::array<Stamp, kWarpSize>* row;
    const Knowledge *common, *learned;

    bool covers_block(Stamp stamp, bool seen_from_outside) const {
        return stamp < std::min(fence[seen_from_outside], barrier);
    }

    bool covers(Cell cell, bool seen_from_outside) const {
        const Stamp stamp = stamp_of(cell);
        const uint32_t other = thread_of(cell);
        const bool met =
            other / kWarpSize == thread / kWarpSize && (stamp < meeting || (row && stamp < (*row)[other % kWarpSize]));
        return stamp < fence[seen_from_outside] && (other == thread || stamp < barrier || met);
    }
};

struct Log {
    std::vector<Release> releases;
    std::unordered_map<Stamp, std::vector<uint32_t>> by_block;
    mutable uint64_t search = 0;
    mutable size_t searched = 0;
};

// What a block has made. Once other blocks can reach it, it is kept for as long as flags are.
struct Records {
    std::deque<Knowledge> knowledge;
    std::deque<std::array<Stamp, kWarpSize>> rows;
    std::unordered_map<uint64_t, Log> logs;
    bool published = false;
};

namespace {

constexpr Stamp kRoomForBlock = 64;

struct Flags {
    std::mutex mutex;  // Guards every log, and the marks of searches.
    std::unordered_map<uint64_t, Log> logs;
    std::atomic<bool> any = false;
    std::vector<std::shared_ptr<Records>> published;
    unsigned launches = 0;
    uint64_t searches = 0;
    std::vector<const Knowledge*> frontier;
    std::vector<View> views;
};

Flags& flags() {
    static Flags& instance = *new Flags;
    return instance;
}

const Release* find_in(View view, Stamp block, Cell cell, bool seen_from_outside) {
    const auto found = view.log->by_block.find(block);
    if (found == view.log->by_block.end()) return nullptr;
    const std::vector<uint32_t>& positions = found->second;
    for (auto at = std::ranges::lower_bound(positions, view.length); at-- != positions.begin();) {
        const Release& release = view.log->releases[*at];
        if (release.time <= stamp_of(cell)) break;
        if (release.covers(cell, seen_from_outside)) return &release;
    }
    return nullptr;
}

// A release by `block` that covers the cell. What the thread acquired itself is tried before what those knew.
const Release* search(std::array<const Knowledge*, 2> roots, Stamp block, Cell cell, bool seen_from_outside) {
    Flags& all = flags();
    const uint64_t mark = ++all.searches;
    all.frontier.assign(roots.begin(), roots.end());
    all.views.clear();
    for (size_t expanded = 0;; ++expanded) {
        while (!all.frontier.empty()) {
            const Knowledge* known = all.frontier.back();
            all.frontier.pop_back();
            if (!known || std::exchange(known->search, mark) == mark) continue;
            all.frontier.insert(all.frontier.end(), {known->older, known->newer});
            if (!known->view.log) continue;
            if (const Release* release = find_in(known->view, block, cell, seen_from_outside)) return release;
            all.views.push_back(known->view);
        }
        if (expanded == all.views.size()) return nullptr;
        const auto [log, length] = all.views[expanded];
        if (std::exchange(log->search, mark) != mark) log->searched = 0;
        for (; log->searched < length; ++log->searched) {
            const Release& release = log->releases[log->searched];
            all.frontier.insert(all.frontier.end(), {release.common, release.learned});
        }
    }
}

}  // namespace

void launch_started(const Operation& operation) {
    Flags& all = flags();
    const std::lock_guard lock(all.mutex);
    if (all.launches++ != 0 || !follows_everything(operation)) return;
    if (all.any.exchange(false)) all.logs = {};
    all.published.clear();
}

void launch_ended() {
    const std::lock_guard lock(flags().mutex);
    --flags().launches;
}

void BlockClock::join_launch(OperationPtr operation, uint32_t threads) {
    if (operation != operation_) chunk_.reset();
    operation_ = std::move(operation);
    thread_count_ = threads;
}

void BlockClock::take_chunk() {
    chunk_ = Chunk::take(operation_);
    if (chunk_->first != now_) span_ = now_ = chunk_->first;
}

void BlockClock::begin_block(engine::Dim3 index) {
    if (!chunk_ || ++now_ + kRoomForBlock > chunk_->first + Chunk::kSize) take_chunk();
    index_ = index;
    barrier_ = first_ = span_ = now_;
    chunk_->assign(now_, first_, index);
    earlier_chunks_.clear();
    if (!records_) return;
    threads_.fill({});
    shortcuts_.fill({});
    common_ = latest_acquired_ = nullptr;
    has_learned_ = threads_have_learned_ = false;
    records_.reset();
}

Stamp BlockClock::tick() {
    if (++now_ < chunk_->first + Chunk::kSize) return now_;
    earlier_chunks_.push_back(chunk_->first);
    take_chunk();
    chunk_->assign(now_, first_, index_);
    return now_;
}

Records& BlockClock::records() { return *(records_ ? records_ : records_ = std::make_shared<Records>()); }

bool BlockClock::is_own(Stamp stamp) const {
    if (stamp < first_ || stamp > now_) return false;
    return stamp >= span_ || std::ranges::binary_search(earlier_chunks_, stamp - stamp % Chunk::kSize);
}

Frontier BlockClock::frontier(bool is_private, uint32_t first_warp, uint32_t last_warp) const {
    const Stamp own = is_private ? first_ : span_, barrier = std::max(barrier_, own);
    Stamp meeting = barrier;
    if (latest_meeting_ > barrier)
        meeting = std::max(barrier, *std::min_element(&meeting_[first_warp], &meeting_[last_warp] + 1));
    return {cell_of(is_private ? barrier : operation_->horizon), cell_of(own), cell_of(barrier - own),
            cell_of(meeting - own), cell_of(now_ + 1 - own)};
}

bool BlockClock::follows(Cell cell, uint32_t thread) {
    const Stamp stamp = stamp_of(cell);
    const uint32_t other = thread_of(cell);
    const bool own = is_own(stamp);
    if (own && (stamp < barrier_ || other == thread)) return true;
    if (own && other / kWarpSize == thread / kWarpSize &&
        (stamp < meeting_[thread / kWarpSize] || (!rows_.empty() && stamp < rows_[thread][other % kWarpSize])))
        return true;

    const Knowledge* learned = threads_[thread].learned;
    Shortcut& shortcut = shortcuts_[stamp % shortcuts_.size()];
    if (shortcut.stamp == stamp && shortcut.common == common_ && shortcut.learned == learned) return true;
    Stamp block = first_;
    if (!own) {
        const std::optional<Owner> owner = owner_of(stamp);
        if (!owner || (owner->operation != operation_ && owner->operation->is_ordered_with(*operation_)))
            return shortcut = {stamp, common_, learned}, true;
        block = owner->block;
    }
    if (!has_learned_) return false;
    const std::lock_guard lock(flags().mutex);
    const Release* release = search({common_, learned}, block, cell, !own);
    if (release && release->covers_block(stamp, !own)) shortcut = {stamp, common_, learned};
    return release != nullptr;
}

const Knowledge* BlockClock::merge(const Knowledge* older, const Knowledge* newer) {
    if (!older || !newer || older == newer) return older ? older : newer;
    return older->newer == newer ? older : &records().knowledge.emplace_back(View{}, older, newer);
}

// A thread's fence also serves those that meet it afterwards: programs often let another thread set the flag.
void BlockClock::pass_barrier() {
    barrier_ = tick();
    common_fence_ = latest_fence_;
    if (!std::exchange(threads_have_learned_, false)) return;
    for (uint32_t thread = 0; thread < thread_count_; ++thread)
        common_ = merge(common_, std::exchange(threads_[thread].learned, nullptr));
}

void BlockClock::share_among(uint32_t warp, uint32_t lanes) {
    Thread* const members = &threads_[warp * kWarpSize];
    Fence fence{};
    const Knowledge* learned = nullptr;
    for_each_bit(lanes, [&](uint32_t lane) {
        fence = {std::max(fence[0], members[lane].fence[0]), std::max(fence[1], members[lane].fence[1])};
        learned = merge(learned, members[lane].learned);
    });
    for_each_bit(lanes, [&](uint32_t lane) { members[lane].fence = fence, members[lane].learned = learned; });
}

void BlockClock::meet(uint32_t warp, uint32_t lanes) {
    const Stamp time = tick();
    if (threads_have_learned_ || latest_fence_ != common_fence_) share_among(warp, lanes);
    if (lanes == ~0u) {
        meeting_[warp] = latest_meeting_ = time;
        return;
    }
    rows_.resize(threads_.size());
    Row* const rows = &rows_[warp * kWarpSize];
    Row known{};
    for_each_bit(lanes, [&](uint32_t lane) {
        std::ranges::transform(known, rows[lane], known.begin(), std::ranges::max);
        known[lane] = time;
    });
    for_each_bit(lanes, [&](uint32_t lane) { rows[lane] = known; });
    latest_partial_meeting_ = time;
}

void BlockClock::fence(uint32_t warp, uint32_t lanes, bool within_block) {
    const Stamp time = tick();
    const auto mark = [&](Fence& fence) { fence = {time, within_block ? fence[1] : time}; };
    mark(latest_fence_);
    for_each_bit(lanes, [&](uint32_t lane) { mark(threads_[warp * kWarpSize + lane].fence); });
}

Log* BlockClock::global_log(uint64_t address, bool create) {
    Flags& all = flags();
    if (!create && !all.any) return nullptr;
    const std::lock_guard lock(all.mutex);
    if (create) return all.any = true, &all.logs[address];
    const auto found = all.logs.find(address);
    return found == all.logs.end() ? nullptr : &found->second;
}

Log* BlockClock::own_log(uint64_t key, bool create) {
    return create || (records_ && records_->logs.contains(key)) ? &records().logs[key] : nullptr;
}

void BlockClock::release(uint32_t thread, Log& log) {
    Thread& self = threads_[thread];
    const Fence fence = {std::max(self.fence[0], common_fence_[0]), std::max(self.fence[1], common_fence_[1])};
    if (fence[0] <= first_ || (self.released_to == &log && self.released_at == fence[0])) return;
    self.released_to = &log, self.released_at = fence[0];
    append(thread, fence, log);
}

void BlockClock::release_at_barrier(uint32_t thread, Log& log) { append(thread, {now_, now_}, log); }

void BlockClock::publish() {
    if (std::exchange(records().published, true)) return;
    const std::lock_guard lock(flags().mutex);
    flags().published.push_back(records_);
}

void BlockClock::append(uint32_t thread, Fence fence, Log& log) {
    const Row* row = latest_partial_meeting_ > barrier_ ? &records().rows.emplace_back(rows_[thread]) : nullptr;
    const std::lock_guard lock(flags().mutex);
    log.by_block[first_].push_back(log.releases.size());
    log.releases.push_back(
        {thread, fence, now_, barrier_, meeting_[thread / kWarpSize], row, common_, threads_[thread].learned});
}

View BlockClock::view_of(const Log* log) {
    if (!log) return {};
    const std::lock_guard lock(flags().mutex);
    return {log, log->releases.size()};
}

void BlockClock::acquire(uint32_t thread, View view) {
    const Knowledge*& learned = threads_[thread].learned;
    if (view.length == 0 || (learned && learned->view == view)) return;
    const Knowledge* older = learned && learned->view.log == view.log ? learned->older : learned;
    if (!latest_acquired_ || latest_acquired_->view != view || latest_acquired_->older != older)
        latest_acquired_ = &records().knowledge.emplace_back(view, older, nullptr);
    learned = latest_acquired_;
    has_learned_ = threads_have_learned_ = true;
}

}  // namespace cudaemu::checks
