// One run of a command, as the scheduler sees it.
#pragma once

#include <atomic>
#include <memory>

#include "engine/grid.h"
#include "runtime/command.h"

namespace cudaemu {

class Task;
using engine::Progress;

class Work {
  public:
    // What must still happen before finished work counts as done: the task `after`, and `then` some more work.
    struct Sequel {
        std::shared_ptr<Task> after;
        std::unique_ptr<Work> then;
    };

    virtual ~Work() = default;

    // As engine::Grid's. Several threads may be inside at once. A failure goes to Context::fail.
    virtual Progress work(unsigned worker, bool may_compile) noexcept = 0;
    virtual bool worth_sharing() const { return false; }
    virtual void interrupt() {}

    // Asked once, by the thread that finished the work, with no lock held.
    virtual Sequel sequel() { return {}; }

    bool is_host_function = false;
    bool survives_fault = false;
    CommandPtr command;
};

// Work for whichever thread comes first.
class SerialWork : public Work {
  public:
    explicit SerialWork(Context& context) : context_(context) {}

    Progress work(unsigned worker, bool may_compile) noexcept override;

  protected:
    // What it throws becomes the context's fault.
    virtual void run() = 0;

    Context& context_;

  private:
    std::atomic<bool> taken_ = false;
};

// Starts the command. Null for one that only orders others.
std::unique_ptr<Work> start(const CommandPtr& command, Context& context);

// Inside a catch block: makes the exception the context's fault, and explains it unless `quiet`.
void fail_with_current_exception(Context& context, bool quiet = false) noexcept;

}  // namespace cudaemu
