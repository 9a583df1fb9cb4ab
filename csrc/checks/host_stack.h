// Where the host program is when it calls CUDA.
#pragma once

#include <string>
#include <vector>

#include "engine/report.h"

namespace cudaemu::checks {

// Gives an interpreter's own stack, in the form of a Site's; empty if the thread is not the interpreter's.
using StackSource = std::string (*)();
void set_stack_source(StackSource source);

// Whether this is in Thrust, CUB or libcu++.
bool is_in_library(const engine::Frame& frame);

// Cheap to take. Its source lines are looked up only for a report.
class HostStack {
  public:
    static HostStack here();

    // In a signal handler: from the instruction at `address` outwards.
    static HostStack interrupted_at(void* address);

    bool is_interpreted() const { return !interpreted_.empty(); }

    // The program's own frames, innermost first.
    std::vector<engine::Frame> frames() const;

    auto operator<=>(const HostStack&) const = default;

  private:
    std::vector<const char*> addresses_;
    std::string interpreted_;
};

}  // namespace cudaemu::checks
