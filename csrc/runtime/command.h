// What streams queue and graphs hold.
#pragma once

#include <functional>
#include <memory>

#include "runtime/error.h"

namespace cudaemu {

class Context;
class Work;

// Numbered as cudaGraphNodeType is.
enum class CommandKind : int {
    kernel,
    copy,
    fill,
    host,
    graph,
    empty,
    wait_event,
    record_event,
    allocate = 10,
    free,
    conditional = 13,
};

// A checked, immutable description of something to do. It can be run any number of times.
class Command : public std::enable_shared_from_this<Command> {
  public:
    virtual ~Command() = default;

    virtual CommandKind kind() const = 0;

    // One run of it, for the scheduler. Null if it only orders other commands. Called with no lock held.
    virtual std::unique_ptr<Work> start(Context& context) const = 0;
};

using CommandPtr = std::shared_ptr<const Command>;

// Runs `function` as the device would, on any thread. If it throws an Error, that is the context's fault.
// After a fault it is skipped, unless it is to run `always`.
CommandPtr make_device_call(std::function<void()> function, bool always = false);

// The same, on the thread for host functions.
CommandPtr make_host_call(std::function<void(cudaError_t status)> function, bool always = false);

}  // namespace cudaemu
