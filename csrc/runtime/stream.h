// Streams and events: the order in which commands run.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/command.h"
#include "runtime/handle.h"
#include "runtime/hints.h"

namespace cudaemu {

class Capture;
class Event;
class Task;
struct Step;

constexpr unsigned kStreamNonBlocking = 1;
constexpr int kLeastPriority = 0, kGreatestPriority = -5;

// A stream's or an event's place in a capture: the nodes that later work will depend on.
struct CapturePoint {
    std::shared_ptr<Capture> capture;
    std::vector<void*> nodes;
};

class Stream : public Object, public std::enable_shared_from_this<Stream> {
  public:
    // In the current context. Work that is queued still runs after the last reference has gone.
    static std::shared_ptr<Stream> create(unsigned flags = 0, int priority = 0);

    Stream(Context& context, unsigned flags, int priority);

    Context& context() const { return context_; }
    unsigned flags() const { return flags_; }
    int priority() const { return priority_; }
    uint64_t id() const { return id_; }

    AttributeValue attribute(AttributeId id) const;
    void set_attribute(AttributeId id, const AttributeValue& value);
    void copy_attributes(const Stream& from);

    // Queues the command, or adds it to the graph that is being captured.
    void submit(const CommandPtr& command);

    // Queues a graph's steps. They also wait for the `previous` launch of that graph, and then replace it.
    void submit(std::span<const Step> plan, std::shared_ptr<Task>& previous);

    // Submits the command and waits for it.
    void run(const CommandPtr& command);

    // Later work waits for the event's latest recording.
    void wait(Event& event);

    // For a capture: a node that records the event or waits for it, instead of an edge.
    void submit_external(CommandKind kind, Event& event);

    // Both throw the context's fault.
    void synchronize();
    bool query();

    // Whether a command would start at once.
    bool idle();

    bool capturing();

    // Done when all that the context has queued so far is. May be null.
    static std::shared_ptr<Task> end_of_work(Context& context);

    bool belongs_to(const Context& context) const override { return &context == &context_; }

  private:
    friend class Capture;
    friend class Event;

    std::shared_ptr<Task> enqueue(const CommandPtr& command);
    void limit_backlog(const std::shared_ptr<Task>& task, size_t commands);
    void finish_wait(const std::shared_ptr<Task>& task);
    bool legacy() const;

    // These need the ordering lock.
    std::span<Task* const> predecessors();
    std::shared_ptr<Task> frontier();
    void append(const std::shared_ptr<Task>& task, Task* also_after = nullptr);

    Context& context_;
    const unsigned flags_;
    std::atomic<int> priority_;
    Hints hints_;
    const uint64_t id_;
    std::shared_ptr<Task> last_;
    bool listed_as_busy_ = false;
    CapturePoint captured_;
    size_t since_checkpoint_ = 0;
    std::shared_ptr<Task> checkpoint_;
};

// Guards the order of work: what streams and events hold, and every capture.
std::mutex& ordering_lock();

// The stream behind a C handle: 1 is the legacy stream, 2 this thread's own, and null whichever `per_thread` picks.
// Throws the context's fault.
std::shared_ptr<Stream> find_stream(const void* handle, bool per_thread = false);

constexpr unsigned kEventBlockingSync = 1, kEventDisableTiming = 2, kEventInterprocess = 4;

class Event : public Object, public std::enable_shared_from_this<Event> {
  public:
    // In the current context.
    static std::shared_ptr<Event> create(unsigned flags = 0);

    Event(Context& context, unsigned flags) : context_(context), flags_(flags) {}

    Context& context() const { return context_; }

    void record(Stream& stream);
    void synchronize();
    bool query();

    // In milliseconds. Throws cudaErrorNotReady unless both have happened.
    float elapsed_since(Event& start);

    bool belongs_to(const Context& context) const override { return &context == &context_; }

  private:
    friend class Capture;
    friend class Stream;

    std::shared_ptr<Task> recording();

    Context& context_;
    const unsigned flags_;
    std::shared_ptr<Task> recording_;
    CapturePoint captured_;
};

}  // namespace cudaemu
