#include "runtime/stream.h"

#include <algorithm>
#include <utility>

#include "engine/per_thread.h"
#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/observer.h"
#include "runtime/plan.h"
#include "runtime/scheduler.h"

namespace cudaemu {
namespace {

constexpr uintptr_t kLegacyHandle = 1, kPerThreadHandle = 2;

// A program that runs ahead of its stream by twice this many commands waits, as it would for a GPU's queue.
constexpr size_t kBacklog = 1024;
constexpr size_t kStepsPerCommand = 16;  // A graph takes little of that queue.

std::atomic<uint64_t> next_id = 1;

// Under the ordering lock.
struct Shared {
    std::vector<std::shared_ptr<Stream>> busy;  // Every stream with unfinished work, and some that have finished.
    size_t busy_after_pruning = 0;
    std::vector<Task*> tasks;
};

Shared& shared() {
    static Shared& state = *new Shared;
    return state;
}

void check_stream_attribute(AttributeId id) {
    using enum AttributeId;
    require(id == access_policy_window || id == synchronization_policy || id == priority ||
            id == memory_sync_domain_map || id == memory_sync_domain || id == nvlink_scheduling);
}

// One task for the end of all these.
TaskPtr join(Context& context, std::span<Task* const> tasks) {
    if (tasks.empty()) return nullptr;
    auto marker = std::make_shared<Task>(context, nullptr);
    schedule(marker, tasks);
    return marker;
}

const std::shared_ptr<Stream>& per_thread_stream(Context& context) {
    auto& streams = engine::per_thread<std::vector<std::shared_ptr<Stream>>>();
    for (const auto& stream : streams)
        if (stream->belongs_to(context)) return stream;
    return streams.emplace_back(std::make_shared<Stream>(context, 0, 0));
}

}  // namespace

std::mutex& ordering_lock() {
    static std::mutex mutex;
    return mutex;
}

std::shared_ptr<Stream> find_stream(const void* handle, bool per_thread) {
    Context& context = working_context();
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number > kPerThreadHandle) return from_handle<Stream>(handle);
    const bool own = number == kPerThreadHandle || (number != kLegacyHandle && per_thread);
    return own ? per_thread_stream(context) : context.legacy_stream;
}

std::shared_ptr<Stream> Stream::create(unsigned flags, int priority) {
    Context& context = working_context();
    require(flags <= kStreamNonBlocking);
    auto stream = std::make_shared<Stream>(context, flags, std::clamp(priority, kGreatestPriority, kLeastPriority));
    for (Observer* observer : observers()) observer->created(*stream);
    return stream;
}

Stream::Stream(Context& context, unsigned flags, int priority)
    : context_(context), flags_(flags), priority_(priority), id_(next_id++) {
    hints_.set(AttributeId::synchronization_policy, {.number = -1});
}

AttributeValue Stream::attribute(AttributeId id) const {
    check_stream_attribute(id);
    const std::lock_guard lock(ordering_lock());
    return id == AttributeId::priority ? AttributeValue{.number = priority_} : hints_.get(id);
}

void Stream::set_attribute(AttributeId id, const AttributeValue& value) {
    check_stream_attribute(id);
    const std::lock_guard lock(ordering_lock());
    if (id == AttributeId::priority) priority_ = std::clamp(value.number, kGreatestPriority, kLeastPriority);
    hints_.set(id, value);
}

void Stream::copy_attributes(const Stream& from) {
    const std::lock_guard lock(ordering_lock());
    hints_ = from.hints_;
    priority_ = from.priority();
}

bool Stream::legacy() const { return this == context_.legacy_stream.get(); }

// The legacy stream and the blocking streams of its context wait for each other.
std::span<Task* const> Stream::predecessors() {
    Shared& all = shared();
    all.tasks.clear();
    if (legacy() || all.busy.size() > 2 * all.busy_after_pruning) {
        std::erase_if(all.busy, [&](const auto& stream) {
            return stream.get() != this && !(stream->listed_as_busy_ = pending(stream->last_));
        });
        all.busy_after_pruning = all.busy.size();
    }
    const auto include = [&](const Stream& stream) {
        if (pending(stream.last_)) all.tasks.push_back(stream.last_.get());
    };
    include(*this);
    if (legacy()) {
        Capture::check_legacy_stream(context_);
        for (const auto& stream : all.busy)
            if (stream.get() != this && stream->belongs_to(context_) && !(stream->flags_ & kStreamNonBlocking))
                include(*stream);
    } else if (!(flags_ & kStreamNonBlocking)) {
        include(*context_.legacy_stream);
    }
    return all.tasks;
}

TaskPtr Stream::frontier() {
    if (!legacy()) return last_;
    const auto tasks = predecessors();
    return tasks.size() == 1 && tasks[0] == last_.get() ? last_ : join(context_, tasks);
}

void Stream::append(const TaskPtr& task, Task* also_after) {
    Shared& all = shared();
    predecessors();
    all.tasks.push_back(also_after);
    schedule(task, all.tasks);
    last_ = task;
    if (!std::exchange(listed_as_busy_, true)) all.busy.push_back(shared_from_this());
}

TaskPtr Stream::end_of_work(Context& context) {
    const std::lock_guard lock(ordering_lock());
    Shared& all = shared();
    all.tasks.clear();
    const Stream* only = nullptr;
    for (const auto& stream : all.busy) {
        if (!stream->belongs_to(context) || !pending(stream->last_)) continue;
        all.tasks.push_back(stream->last_.get());
        only = stream.get();
    }
    return all.tasks.size() == 1 ? only->last_ : join(context, all.tasks);
}

void Stream::limit_backlog(const TaskPtr& task, size_t commands) {
    std::unique_lock lock(ordering_lock());
    if ((since_checkpoint_ += commands) < kBacklog) return;
    since_checkpoint_ = 0;
    const TaskPtr older = std::exchange(checkpoint_, task);
    lock.unlock();
    if (older) wait_for(*older);
}

TaskPtr Stream::enqueue(const CommandPtr& command) {
    context_.check();
    collect_finished_work();
    auto task = std::make_shared<Task>(context_, start(command, context_), priority_);
    for (Observer* observer : observers()) observer->submitted(*this, *command);
    const std::lock_guard lock(ordering_lock());
    append(task);
    return task;
}

void Stream::submit(const CommandPtr& command) {
    if (!Capture::add(*this, command)) limit_backlog(enqueue(command), 1);
}

void Stream::submit(std::span<const Step> plan, TaskPtr& previous) {
    context_.check();
    Capture::refuse(*this, "launch a graph in");
    collect_finished_work();
    const std::vector<TaskPtr> tasks = start_steps(plan, context_, priority_);
    for (Observer* observer : observers()) observer->launched(*this, plan);

    std::unique_lock lock(ordering_lock());
    append(std::make_shared<Task>(context_, nullptr), previous.get());
    const TaskPtr end = schedule_steps(plan, tasks, context_, last_.get(), [&](const Step& step, const TaskPtr& task) {
        if (Event* event = step.event(CommandKind::record_event)) event->recording_ = task, event->captured_ = {};
        const Event* awaited = step.event(CommandKind::wait_event);
        return awaited ? awaited->recording_.get() : nullptr;
    });
    last_ = previous = end;
    lock.unlock();
    limit_backlog(end, 1 + plan.size() / kStepsPerCommand);
}

void Stream::finish_wait(const TaskPtr& task) {
    if (task) wait_for(*task);
    for (Observer* observer : observers()) observer->synchronized(context_, this, nullptr);
    context_.check();
}

void Stream::run(const CommandPtr& command) {
    Capture::refuse(*this, "make a synchronous call in");
    finish_wait(enqueue(command));
}

void Stream::wait(Event& event) {
    context_.check();
    if (Capture::wait(*this, event)) return;
    for (Observer* observer : observers()) observer->awaited(*this, event);
    const std::lock_guard lock(ordering_lock());
    if (pending(event.recording_)) append(std::make_shared<Task>(context_, nullptr), event.recording_.get());
}

void Stream::submit_external(CommandKind kind, Event& event) {
    require(Capture::add(*this, make_event_command(kind, event.shared_from_this())), cudaErrorIllegalState);
}

void Stream::synchronize() {
    check_process();
    Capture::refuse(*this, "synchronise");
    std::unique_lock lock(ordering_lock());
    const TaskPtr end = frontier();
    lock.unlock();
    finish_wait(end);
}

bool Stream::query() {
    check_process();
    Capture::refuse(*this, "query");
    std::unique_lock lock(ordering_lock());
    const bool done = legacy() ? predecessors().empty() : !pending(last_);
    lock.unlock();
    done ? finish_wait(nullptr) : hurry();
    context_.check();
    return done;
}

bool Stream::idle() {
    const std::lock_guard lock(ordering_lock());
    return predecessors().empty();
}

bool Stream::capturing() {
    if (!Capture::any()) return false;
    const std::lock_guard lock(ordering_lock());
    return captured_.capture != nullptr;
}

std::shared_ptr<Event> Event::create(unsigned flags) {
    Context& context = working_context();
    require(flags <= (kEventBlockingSync | kEventDisableTiming | kEventInterprocess));
    require(!(flags & kEventInterprocess) || (flags & kEventDisableTiming));
    return std::make_shared<Event>(context, flags);
}

void Event::record(Stream& stream) {
    check_process();
    context_.check();
    require(stream.belongs_to(context_), cudaErrorInvalidResourceHandle,
            "an event can only be recorded in a stream of the device that it was created on");
    if (Capture::record(stream, *this)) return;
    for (Observer* observer : observers()) observer->recorded(*this, stream);
    const auto marker = std::make_shared<Task>(context_, nullptr);
    const std::lock_guard lock(ordering_lock());
    stream.append(marker);
    recording_ = marker;
    captured_ = {};
}

TaskPtr Event::recording() {
    check_process();
    const std::lock_guard lock(ordering_lock());
    Capture::check_event(*this);
    return recording_;
}

void Event::synchronize() {
    if (const TaskPtr task = recording()) wait_for(*task);
    for (Observer* observer : observers()) observer->synchronized(context_, nullptr, this);
    context_.check();
}

bool Event::query() {
    const bool done = !pending(recording());
    if (done)
        for (Observer* observer : observers()) observer->synchronized(context_, nullptr, this);
    else
        hurry();
    context_.check();
    return done;
}

float Event::elapsed_since(Event& start) {
    context_.check();
    require(!((flags_ | start.flags_) & kEventDisableTiming), cudaErrorInvalidResourceHandle,
            "an event that was created with cudaEventDisableTiming has no time");
    const TaskPtr first = start.recording(), second = recording();
    require(first && second && start.belongs_to(context_), cudaErrorInvalidResourceHandle,
            "elapsed time needs two events of one device that have both been recorded");
    if (pending(first) || pending(second)) hurry(), throw Error(cudaErrorNotReady);
    return std::chrono::duration<float, std::milli>(second->time() - first->time()).count();
}

}  // namespace cudaemu
