// The checks of what touches memory outside kernels: copies, memsets and host code.
#pragma once

#include <cstdint>

#include "checks/operations.h"

namespace cudaemu::checks {

// A copy or a fill has just run.
void check_transfer(const Command& command);

// Host code is about to touch a byte that queued work may be using.
void check_host_access(uint64_t address, bool writes, HostStack stack);

}  // namespace cudaemu::checks
