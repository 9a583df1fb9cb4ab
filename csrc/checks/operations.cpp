#include "checks/operations.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "runtime/context.h"
#include "runtime/plan.h"
#include "runtime/stream.h"

namespace cudaemu::checks {
namespace {

// A stream's timeline has its id above these bits. A graph's branches count up in them. The host's timeline is 0.
constexpr unsigned kBranchBits = 20;
constexpr uint64_t kHost = 0;

// Beyond these, the oldest finished work that the host has not waited for is forgotten.
constexpr size_t kMostOperations = 4096, kMostChunks = 8192;

constexpr Stamp kLastStamp = (Stamp{1} << (63 - kStampShift)) - 2 * Chunk::kSize;

uint64_t time_in(const VectorClock& clock, uint64_t timeline) {
    const auto found = clock.find(timeline);
    return found == clock.end() ? 0 : found->second;
}

struct Pending {
    std::weak_ptr<const Command> command;  // One that a fault skipped may leave its address to another.
    std::deque<OperationPtr> runs;
};

struct State {
    // Timelines that have nothing left to check are left out, so that clocks stay short.
    void join(VectorClock& clock, const VectorClock& other) const {
        for (const auto& [timeline, time] : other) clock[timeline] = std::max(clock[timeline], time);
        std::erase_if(clock, [&](const auto& entry) { return !timelines.contains(entry.first); });
    }

    // What the stream's next command will come after. The legacy stream and the blocking ones wait for each other.
    VectorClock clock_of(Stream& stream) {
        Context& context = stream.context();
        VectorClock clock = streams[stream.id()];
        join(clock, host);
        if (&stream == context.legacy_stream.get())
            join(clock, blocking[&context]);
        else if (!(stream.flags() & kStreamNonBlocking))
            join(clock, streams[context.legacy_stream->id()]);
        return clock;
    }

    void advance(Stream& stream, const VectorClock& clock) {
        streams[stream.id()] = clock;
        join(contexts[&stream.context()], clock);
        if (!(stream.flags() & kStreamNonBlocking)) join(blocking[&stream.context()], clock);
    }

    OperationPtr append(uint64_t timeline, VectorClock& clock, const HostStack& stack) {
        auto operation = std::make_shared<Operation>();
        operation->timeline = timeline;
        operation->serial = clock[timeline] = ++serial;
        operation->clock = clock;
        operation->submitted = stack;
        std::deque<OperationPtr>& line = timelines[timeline];
        line.push_back(operation);
        while ((line.size() > kMostOperations || chunks.size() > kMostChunks) && line.front()->finished)
            retire_first(line);
        return operation;
    }

    void queue(Stream& stream, const Command& command, uint64_t timeline, VectorClock& clock, const HostStack& stack,
               std::vector<Queued>& queued) {
        if (command.kind() > CommandKind::host) return;
        const OperationPtr operation = append(timeline, clock, stack);
        constexpr const char* names[] = {"kernel", "copy", "memset", "host function"};
        operation->name = names[static_cast<int>(command.kind())];
        operation->context = &stream.context();
        if (!only_context) only_context = operation->context;
        may_overlap |= only_context != operation->context || device_count() > 1;
        operation->alone = !may_overlap && &stream == stream.context().legacy_stream.get();
        Pending& entry = pending[&command];
        if (entry.command.expired()) entry = {command.weak_from_this(), {}};
        entry.runs.push_back(operation);
        queued.push_back({operation, &command});
    }

    OperationPtr present_run(const Command& command) {
        const auto found = pending.find(&command);
        return found == pending.end() || found->second.command.expired() ? nullptr : found->second.runs.front();
    }

    // The first stamp of whatever has started and is not ordered before it.
    void start(Operation& operation) {
        operation.horizon = next_stamp;
        for (const auto& [timeline, line] : timelines) {
            const auto later =
                std::ranges::upper_bound(line, time_in(operation.clock, timeline), {}, &Operation::serial);
            const auto started =
                std::find_if(later, line.end(), [](const auto& o) { return o->first || !o->finished; });
            if (!operation.nested && started != line.end() && (*started)->first)
                operation.horizon = std::min(operation.horizon, (*started)->first);
        }
        operation.first = next_stamp;
    }

    void retire(Operation& operation) {
        operation.retired = true;
        for (const Stamp first : std::exchange(operation.chunks, {})) chunks.erase(first);
    }

    void retire_first(std::deque<OperationPtr>& line) {
        retire(*line.front());
        line.pop_front();
    }

    // Forgets what is ordered before the host, and before all that has yet to finish.
    void retire_known() {
        std::vector<OperationPtr> unfinished;
        for (const auto& [timeline, line] : timelines)
            if (const auto next = std::ranges::find(line, false, &Operation::finished); next != line.end())
                unfinished.push_back(*next);
        for (auto& [timeline, line] : timelines) {
            uint64_t known = time_in(host, timeline);
            for (const OperationPtr& other : unfinished) known = std::min(known, time_in(other->clock, timeline));
            while (!line.empty() && line.front()->finished && line.front()->serial <= known) retire_first(line);
        }
        std::erase_if(timelines, [](const auto& entry) { return entry.second.empty(); });
        if (timelines.empty()) host.clear(), streams.clear(), events.clear();
    }

    std::mutex mutex;
    uint64_t serial = 0;
    Stamp next_stamp = Chunk::kSize;
    bool may_overlap = false;  // Whether work in the legacy stream may have company.
    const Context* only_context = nullptr;
    VectorClock host;
    std::unordered_map<uint64_t, VectorClock> streams;
    std::unordered_map<const Event*, VectorClock> events;
    std::map<const Context*, VectorClock> contexts, blocking;
    std::map<uint64_t, std::deque<OperationPtr>> timelines;
    std::unordered_map<const Command*, Pending> pending;
    std::unordered_map<Stamp, std::shared_ptr<Chunk>> chunks;
};

State& state() {
    static State& instance = *new State;
    return instance;
}

}  // namespace

bool Operation::is_ordered_with(const Operation& other) const {
    if (nested || other.nested || (by_host && other.talks_to_host) || (other.by_host && talks_to_host)) return true;
    return serial <= time_in(other.clock, timeline) || other.serial <= time_in(clock, other.timeline);
}

std::vector<Queued> note_submission(Stream& stream, const Command& command) {
    const HostStack stack = HostStack::here();
    State& all = state();
    const std::lock_guard lock(all.mutex);
    std::vector<Queued> queued;
    VectorClock clock = all.clock_of(stream);
    all.queue(stream, command, stream.id() << kBranchBits, clock, stack, queued);
    all.advance(stream, clock);
    return queued;
}

std::vector<Queued> note_graph_launch(Stream& stream, std::span<const Step> plan) {
    const HostStack stack = HostStack::here();
    State& all = state();
    const std::lock_guard lock(all.mutex);
    VectorClock start = all.clock_of(stream);
    // Launches of one graph run in turn, whatever their streams.
    const auto identity = reinterpret_cast<const Event*>(plan.data());
    all.join(start, all.events[identity]);

    std::vector<Queued> queued;
    std::vector<VectorClock> clocks(plan.size(), start);
    std::vector<std::optional<uint64_t>> open_branch(plan.size());  // The one that ends at each step.
    uint64_t branches = 0;
    VectorClock end = start;
    for (size_t index = 0; index < plan.size(); ++index) {
        const Step& step = plan[index];
        for (const uint32_t before : step.after) {
            all.join(clocks[index], clocks[before]);
            if (!open_branch[index]) std::swap(open_branch[index], open_branch[before]);
        }
        if (!open_branch[index]) open_branch[index] = stream.id() << kBranchBits | branches++;
        if (const Event* event = step.event(CommandKind::record_event)) all.events[event] = clocks[index];
        if (const Event* event = step.event(CommandKind::wait_event)) all.join(clocks[index], all.events[event]);
        if (step.enabled) all.queue(stream, *step.command, *open_branch[index], clocks[index], stack, queued);
        if (step.last) all.join(end, clocks[index]);
    }
    for (const Queued& step : queued) step.operation->alone &= branches == 1;
    all.advance(stream, all.events[identity] = end);
    return queued;
}

void note_creation(Stream& stream) {
    const std::lock_guard lock(state().mutex);
    state().may_overlap |= (stream.flags() & kStreamNonBlocking) != 0;
}

void note_recording(Event& event, Stream& stream) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    all.advance(stream, all.events[&event] = all.clock_of(stream));
}

void note_wait(Stream& stream, Event& event) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    VectorClock clock = all.clock_of(stream);
    all.join(clock, all.events[&event]);
    all.advance(stream, clock);
}

void note_synchronization(Context& context, Stream* stream, Event* event) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    all.join(all.host, stream ? all.clock_of(*stream) : event ? all.events[event] : all.contexts[&context]);
    if (context.failed()) {  // What was queued behind the fault will never run.
        for (auto& [timeline, line] : all.timelines)
            for (const OperationPtr& operation : line) operation->finished |= operation->context == &context;
        std::erase_if(all.pending, [](const auto& entry) { return entry.second.runs.back()->finished; });
    }
    all.retire_known();
}

void note_host_function(const Command& command) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    if (const OperationPtr operation = all.present_run(command)) all.join(all.host, operation->clock);
}

bool is_known_to_host(const Operation& operation) {
    const std::lock_guard lock(state().mutex);
    return operation.retired || operation.serial <= time_in(state().host, operation.timeline);
}

OperationPtr start_operation(const Command& command) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    OperationPtr operation = all.present_run(command);
    if (!operation) (operation = std::make_shared<Operation>())->nested = true;
    all.start(*operation);
    return operation;
}

OperationPtr start_host_access(HostStack stack) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    const OperationPtr operation = all.append(kHost, all.host, stack);
    operation->name = "host";
    operation->by_host = operation->finished = true;
    all.start(*operation);
    return operation;
}

void finish_operation(const Command& command) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    const OperationPtr operation = all.present_run(command);
    if (!operation) return;
    operation->finished = true;
    // A host function may have waited for the program, so what follows it also follows all that the host has seen.
    if (command.kind() == CommandKind::host)
        for (const auto& [queued, entry] : all.pending)
            for (const OperationPtr& later : entry.runs)
                if (!later->first && operation->serial <= time_in(later->clock, operation->timeline))
                    all.join(later->clock, all.host);
    all.pending[&command].runs.pop_front();
    if (all.pending[&command].runs.empty()) all.pending.erase(&command);
}

void retire_nested(Operation& operation) {
    const std::lock_guard lock(state().mutex);
    if (operation.nested) state().retire(operation);
}

bool follows_everything(const Operation& operation) {
    return !operation.nested && operation.horizon == operation.first;
}

Actor Owner::actor(Cell cell) const {
    if (source_number(cell) == 0) return {.host = operation->submitted};
    const engine::Dim3 shape = operation->block_shape;
    const uint32_t rank = thread_of(cell);
    return {source_of(cell).stack, {{index, {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y}}}};
}

std::optional<Owner> owner_of(Stamp stamp) {
    const std::lock_guard lock(state().mutex);
    const auto found = state().chunks.find(stamp - stamp % Chunk::kSize);
    return found == state().chunks.end() ? std::nullopt : found->second->owner_of(stamp);
}

std::shared_ptr<Chunk> Chunk::take(const OperationPtr& operation) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    if (all.next_stamp >= kLastStamp) throw Unsupported("checking a run as long as this one");
    auto chunk = std::make_shared<Chunk>(operation, all.next_stamp);
    all.next_stamp += kSize;
    if (operation->retired) return chunk;
    operation->chunks.push_back(chunk->first);
    return all.chunks[chunk->first] = chunk;
}

void Chunk::assign(Stamp from, Stamp block, engine::Dim3 index) {
    const std::lock_guard lock(lock_);
    shares_.push_back({from, block, index});
}

std::optional<Owner> Chunk::owner_of(Stamp stamp) {
    const std::lock_guard lock(lock_);
    const auto after = std::ranges::upper_bound(shares_, stamp, {}, &Share::from);
    if (after == shares_.begin()) return std::nullopt;
    return Owner{operation_, std::prev(after)->block, std::prev(after)->index};
}

void report_missing_sync(const Contender& present, const Contender& earlier, const std::string& memory) {
    if (!wanted(Kind::missing_sync)) return;
    // The one that the program asked for later comes first, whichever ran first.
    const bool in_order = present.operation.serial > earlier.operation.serial;
    const Contender &second = in_order ? present : earlier, &first = in_order ? earlier : present;
    const auto whose = [](const Contender& one) {
        return (one.operation.by_host ? "the " : "a ") + std::string(one.operation.name) + "'s " + one.verb;
    };
    Finding finding{Kind::missing_sync, whose(second) + " of " + memory + " is not ordered with " + whose(first), {}};
    for (const Contender* one : {&second, &first}) {
        finding.parties.push_back({one == &first ? std::string("the other ") + first.verb : "", one->actor});
        if (one->actor.id) finding.parties.push_back({"launched", {.host = one->operation.submitted}});
        if (one->actor.id) note_unordered(one->actor);
    }
    finding.advice = second.operation.by_host
                         ? "The call only queued the work. Wait for it first, with cudaStreamSynchronize or the like."
                         : "Put both in one stream, or order them with cudaEventRecord and cudaStreamWaitEvent.";
    report(finding, (first.writes ? first : second).actor.lines());
}

}  // namespace cudaemu::checks
