// The checks of one launch: what its blocks share.
#pragma once

#include <map>
#include <mutex>

#include "checks/allocations.h"
#include "checks/checker.h"
#include "checks/operations.h"

namespace cudaemu::checks {

class LaunchChecker final : public CheckedLaunch {
  public:
    explicit LaunchChecker(const Command& command) : command_(command) {}
    ~LaunchChecker() override { end(); }

    void attach(engine::BlockState& block) override;
    void finish(const std::optional<engine::Fault>& fault) override;

    const OperationPtr& operation() const { return operation_; }

    // The memory at a global address, or null. It lives until the launch ends.
    Tracked* memory_at(const engine::Environment& environment, uint64_t address);

  private:
    void start(const engine::BlockState& block);
    void end();

    const Command& command_;
    std::once_flag started_;
    OperationPtr operation_;
    std::mutex mutex_;
    std::map<uint64_t, TrackedPtr> memories_;
};

}  // namespace cudaemu::checks
