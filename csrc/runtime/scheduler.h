// Runs work in the order of its dependencies, on a pool of threads and on the threads that wait for it.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/threading.h"
#include "runtime/work.h"

namespace cudaemu {

using TaskPtr = std::shared_ptr<Task>;

class Task {
  public:
    // Without work it is done as soon as its dependencies are, and notes the time.
    Task(Context& context, std::unique_ptr<Work> work, int priority = 0)
        : context_(context), work_(std::move(work)), priority_(priority) {}

    bool done() const { return done_.load(); }
    Clock::time_point time() const { return time_; }

  private:
    friend class Scheduler;

    Context& context_;
    std::unique_ptr<Work> work_;
    const int priority_;
    unsigned blockers_ = 0;
    TaskPtr successor_;  // Most tasks have just one.
    std::vector<TaskPtr> other_successors_;
    std::atomic<bool> done_ = false, awaited_ = false;
    Clock::time_point time_;
};

inline bool pending(const TaskPtr& task) { return task && !task->done(); }

// The task runs once every task in `after` is done. Null ones count as done.
void schedule(const TaskPtr& task, std::span<Task* const> after);

// Runs whatever is ready until the task is done. The caller holds no lock.
void wait_for(Task& task);

// For a host that polls: it will not run the work itself, so the pool should not hold back.
void hurry();

// Stops what a failed context is running. Its queued work is skipped.
void cancel(const Context& context);

// At exit, work in flight is abandoned, as on a GPU. It must stop before the program's destructors free what it uses.
void abandon_work();

// Destroys finished work, which the workers leave to the program's threads to save time between launches.
// The caller holds no lock.
void collect_finished_work();

}  // namespace cudaemu
