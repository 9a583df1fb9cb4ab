// The order that streams, events, graphs and waits give to kernels, copies and the host. It is worked out from the
// calls alone, with a vector clock for each, so it does not depend on when anything runs.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "checks/cell.h"
#include "checks/findings.h"
#include "runtime/command.h"
#include "runtime/observer.h"
#include "runtime/threading.h"

namespace cudaemu::checks {

// For each timeline, the serial number of the last operation that is known to be over.
using VectorClock = std::map<uint64_t, uint64_t>;

// One run of a command, or one access by host code.
struct Operation {
    const char* name = "kernel";
    bool by_host = false;
    bool nested = false;  // Launched by a kernel or a conditional node. It counts as ordered with all others.
    bool alone = false;   // No other work of a device can overlap it.
    uint64_t timeline = 0, serial = 0;
    VectorClock clock;
    HostStack submitted;
    const Context* context = nullptr;

    // Once it has started.
    Stamp first = 0, horizon = 0;  // All stamps below the horizon are ordered before it.
    engine::Dim3 block_shape;
    std::atomic<bool> talks_to_host = false;  // Through flags in memory, whose order the checker cannot see.

    bool finished = false, retired = false;
    std::vector<Stamp> chunks;

    bool is_ordered_with(const Operation& other) const;
};

using OperationPtr = std::shared_ptr<Operation>;

// What the program does. The first two give the operations that they make.
struct Queued {
    OperationPtr operation;
    const Command* command;
};
std::vector<Queued> note_submission(Stream& stream, const Command& command);
std::vector<Queued> note_graph_launch(Stream& stream, std::span<const Step> plan);
void note_creation(Stream& stream);
void note_recording(Event& event, Stream& stream);
void note_wait(Stream& stream, Event& event);
void note_synchronization(Context& context, Stream* stream, Event* event);

// The host may learn from a host function that its stream has come this far.
void note_host_function(const Command& command);

bool is_known_to_host(const Operation& operation);

// The operation that is the present run of this command, or a nested one.
OperationPtr start_operation(const Command& command);
OperationPtr start_host_access(HostStack stack);
void finish_operation(const Command& command);
void retire_nested(Operation& operation);

// Whether everything that has ever run is ordered before this operation, which has just started.
bool follows_everything(const Operation& operation);

// The block that a stamp was given to.
struct Owner {
    OperationPtr operation;
    Stamp block;  // Its first stamp, which identifies it.
    engine::Dim3 index;

    Actor actor(Cell cell) const;
};

// Nothing if its operation is long over, and so ordered before all that still runs.
std::optional<Owner> owner_of(Stamp stamp);

// Stamps for one worker to give to the blocks that it runs.
class Chunk {
  public:
    static constexpr Stamp kSize = 1024;

    static std::shared_ptr<Chunk> take(const OperationPtr& operation);

    Chunk(OperationPtr operation, Stamp first_stamp) : first(first_stamp), operation_(std::move(operation)) {}

    // The stamps from `from` on are this block's.
    void assign(Stamp from, Stamp block, engine::Dim3 index);
    std::optional<Owner> owner_of(Stamp stamp);

    const Stamp first;

  private:
    struct Share {
        Stamp from, block;
        engine::Dim3 index;
    };

    const OperationPtr operation_;
    SpinLock lock_;
    std::vector<Share> shares_;
};

// For two operations that nothing orders. Each actor may be the host's or a copy's, and so have no thread.
struct Contender {
    const Operation& operation;
    Actor actor;
    const char* verb;  // "read", "write"...
    bool writes;
};
void report_missing_sync(const Contender& present, const Contender& earlier, const std::string& memory);

}  // namespace cudaemu::checks
