// The checker, as the runtime and Python see it. It costs nothing until it is started.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "engine/environment.h"
#include "engine/observer.h"

namespace cudaemu {
class Command;
}

namespace cudaemu::checks {

// Heeds CUDAEMU_CHECK and CUDAEMU_CHECK_JSON. Throws if they are wrong.
void start_from_environment();

// Looks for these kinds until the matching `end_session`, which gives the findings as JSON. The device must be idle
// for both. Throws std::invalid_argument for an unknown kind.
void begin_session(const std::string& kinds);
std::string end_session();

// Whether a call must not wait where a GPU's would not, since that would hide a missing wait.
bool watches_order();

// Whether fresh memory must be garbage even where a GPU's is zero, since that is how a read of it is recognised.
bool watches_initialization();

class CheckedLaunch : public engine::LaunchObserver {
  public:
    virtual ~CheckedLaunch() = default;
    virtual void finish(const std::optional<engine::Fault>& fault) = 0;
};

// For one run of a kernel's command. Null if nothing is being checked.
std::unique_ptr<CheckedLaunch> check_launch(const Command& command);

// The runtime itself, or a library, has set these bytes of device memory.
void note_written(uint64_t address, uint64_t size);

// For the SIGSEGV handler. True if the fault came from a page that the checker guards, and the access can be retried.
bool handle_host_fault(uint64_t address, void* context);

}  // namespace cudaemu::checks
