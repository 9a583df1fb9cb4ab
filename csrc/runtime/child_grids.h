// The work that a kernel queues from the device, and the order in which it runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "runtime/error.h"
#include "runtime/launch.h"
#include "runtime/work.h"

namespace cudaemu {

struct Allocation;

// One for each run of a kernel. Its threads call it at once. Bad handles throw.
class ChildGrids {
  public:
    // A launch whose arguments the kernel is still writing.
    struct Draft {
        std::shared_ptr<Allocation> parameters;
        uint64_t kernel = 0;
        LaunchConfig config = {};
    };

    ~ChildGrids();

    uint64_t add_draft(Draft draft);
    Draft take_draft(uint64_t parameters);

    void launch(engine::DeviceThread& thread, uint64_t stream, Launch child);
    void submit(engine::DeviceThread& thread, uint64_t stream, std::unique_ptr<Work> work);

    // Streams and events belong to the grid that made them, and go when it ends.
    uint64_t create_handle();
    void destroy_handle(uint64_t handle);

    void record(engine::DeviceThread& thread, uint64_t event, uint64_t stream);
    void wait(engine::DeviceThread& thread, uint64_t stream, uint64_t event);

    void set_last_error(engine::DeviceThread& thread, cudaError_t error);
    cudaError_t last_error(engine::DeviceThread& thread, bool clear);

    // Once the grid's own threads have ended: starts its tail launches after the rest. Null if it queued nothing.
    std::shared_ptr<Task> finish(Context& context);

  private:
    // The indices of a block, then the rank of one of its threads.
    using Caller = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>;

    static Caller caller(engine::DeviceThread& thread, bool whole_block);
    std::shared_ptr<Task>& last_in(engine::DeviceThread& thread, uint64_t stream);
    std::shared_ptr<Task>& behind(uint64_t handle);

    std::mutex mutex_;
    std::map<uint64_t, Draft> drafts_;
    std::map<Caller, std::shared_ptr<Task>> implicit_streams_;
    std::map<uint64_t, std::shared_ptr<Task>> handles_;  // A stream's last task, or the one that an event recorded.
    std::map<Caller, cudaError_t> last_errors_;
    std::vector<std::shared_ptr<Task>> started_, tail_;
};

// Those of the launch that a DeviceCall was called from.
ChildGrids& children_of(engine::DeviceThread& thread);

}  // namespace cudaemu
