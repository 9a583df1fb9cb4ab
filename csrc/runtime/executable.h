// Instantiated graphs.
#pragma once

#include <mutex>
#include <unordered_map>

#include "runtime/plan.h"

namespace cudaemu {

class Stream;

constexpr uint64_t kAutoFreeOnLaunch = 1, kUploadOnInstantiate = 2, kDeviceLaunch = 4, kUseNodePriority = 8;

// Numbered as cudaGraphExecUpdateResult is.
enum class UpdateResult : int { success, error, topology_changed, node_type_changed, not_supported = 6 };

// Laid out as cudaGraphExecUpdateResultInfo.
struct UpdateInfo {
    UpdateResult result = UpdateResult::success;
    const void* node = nullptr;
    const void* from_node = nullptr;
};

class Executable : public Object {
  public:
    Executable(const Graph& graph, uint64_t flags);

    uint64_t flags() const { return flags_; }

    void launch(Stream& stream);

    // `node` is a handle from the graph that it was made of. Launches that are already queued do not change.
    void replace(const void* node, CommandPtr command);
    void enable(const void* node, bool enabled);
    bool enabled(const void* node);

    // Takes every command from a graph of the same shape, or else changes nothing.
    UpdateInfo update(const Graph& graph);

    bool belongs_to(const Context& context) const override { return &context == &context_; }

  private:
    void index(Plan& plan);
    Step& step_of(const void* node);
    Step& switchable_step_of(const void* node);

    Context& context_;
    const uint64_t flags_;
    std::mutex mutex_;
    Plan plan_;
    std::unordered_map<const void*, Step*> steps_;
    std::vector<std::shared_ptr<void>> user_references_;
    TaskPtr last_launch_;
};

inline std::shared_ptr<Executable> find_executable(const void* handle) {
    return from_handle<Executable>(handle, cudaErrorInvalidValue);
}

}  // namespace cudaemu
