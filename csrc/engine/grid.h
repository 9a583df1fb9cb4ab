// One launch: its blocks, and the loop that runs them on whichever threads come to work.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/environment.h"

namespace cudaemu::engine {

class LaunchObserver;

// The compiled variants of one kernel. It lives as long as its module.
class Kernel;
std::shared_ptr<Kernel> make_kernel(CodeSource& source, std::string name);

// A launch whose shape the runtime has accepted. What it points to must outlive the Grid.
struct LaunchSpec {
    Kernel* kernel = nullptr;
    Environment* environment = nullptr;
    // By symbol index: the device address of each variable and function, or the DeviceCall (or 0) of a function
    // that the module only declares.
    const uint64_t* symbols = nullptr;
    std::span<const std::byte> parameters;  // Laid out as in the kernel's parameter space.
    Dim3 grid, block, cluster;
    bool explicit_cluster = false;
    uint32_t dynamic_shared = 0;
    uint32_t stack_size = 1024;  // cudaLimitStackSize.
    uint32_t multiprocessors = 1;
    uint64_t resident_blocks = 1;        // At least as many as the GPU would hold at once.
    uint64_t grid_workspace = 0;         // A cooperative launch's zeroed device memory, for the grid barrier.
    uint64_t id = 0;                     // %gridid.
    unsigned workers = 1;                // How many threads may come to work.
    LaunchObserver* observer = nullptr;  // With one, the launch runs checked code.
};

enum class Progress {
    finished,  // This call ended the launch. Exactly one call returns it.
    drained,   // The remaining blocks are running on other threads, which will finish the launch.
    paused,    // There is more to do: its blocks are waiting for something, or a time slice has ended.
};

class Grid {
  public:
    // Makes sure that there is code to run, so call it on the launching thread. Throws what CodeSource::load throws.
    explicit Grid(const LaunchSpec& spec);
    ~Grid();

    // Runs blocks for up to a few milliseconds, or one block if that is longer. `worker` is below `spec.workers`, and
    // picks the blocks to start with; two threads may pass the same one. After `paused`, someone must call again.
    // Only the program's own threads pass `may_compile`, holding no lock: a hot kernel is then optimised.
    Progress work(unsigned worker, bool may_compile);

    // False if the launch is expected to end sooner than another thread could join it.
    bool worth_sharing() const;

    // Makes the launch end soon with FaultKind::interrupted. Safe in a signal handler.
    void interrupt();

    uint64_t blocks_done() const;

    // Once finished.
    const std::optional<Fault>& fault() const;

  private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace cudaemu::engine
