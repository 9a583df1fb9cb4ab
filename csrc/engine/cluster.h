// Blocks that generated code could not take to their end by itself, and the loop that runs their strands.
#pragma once

#include <memory>
#include <vector>

#include "engine/block.h"

namespace cudaemu::engine {

// The blocks of one cluster, or one block outside any. Only one thread at a time runs them.
class Cluster {
  public:
    // Takes over a block that `start` left unfinished.
    explicit Cluster(std::unique_ptr<BlockState> block);

    // Starts the prepared blocks of the cluster whose first block is `corner`.
    Cluster(std::vector<std::unique_ptr<BlockState>> blocks, Dim3 corner);

    Cluster(const Cluster&) = delete;
    ~Cluster();

    // Runs until every thread has ended (true), or those that are left are polling for something from outside.
    bool run();

  private:
    std::vector<std::unique_ptr<BlockState>> blocks_;
};

}  // namespace cudaemu::engine
