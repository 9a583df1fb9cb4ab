// What a checker is told of the blocks of a launch. Checked code tells it most things itself, through probes.
#pragma once

#include <cstdint>
#include <string>

namespace cudaemu::engine {

class BlockState;
struct Place;

// It belongs to one BlockState, and hears of each block that runs there.
class BlockObserver {
  public:
    virtual ~BlockObserver() = default;

    virtual void observe(uint32_t probe) = 0;

    // The meetings that the engine brings about.
    virtual void lanes_met(uint32_t warp, uint32_t lanes) = 0;
    virtual void warp_arrived(uint32_t barrier, uint32_t warp) = 0;
    virtual void barrier_opened(uint32_t barrier, uint32_t waiting_warps, bool for_whole_block) = 0;
    virtual void arrived_in_cluster(uint32_t warp, uint32_t lanes) = 0;
    virtual void cluster_opened() = 0;
    virtual void passed_in_cluster(uint32_t warp, uint32_t lanes) = 0;

    // A function of the runtime has written to a generic address on a thread's behalf.
    virtual void written(uint64_t address, uint64_t size) = 0;

    // An access is about to fault. It may throw a Fault that says more.
    virtual void strayed(const Place& place, uint64_t address, bool is_global, const std::string& what) = 0;
};

class LaunchObserver {
  public:
    // Gives the block an observer. It has been prepared with this launch's checked code.
    virtual void attach(BlockState& block) = 0;

  protected:
    ~LaunchObserver() = default;
};

// The thread on whose behalf a function of the runtime is running here, or null.
const Place* calling_place();

}  // namespace cudaemu::engine
