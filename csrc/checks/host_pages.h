// Catches host code that touches pinned or managed memory while work that may use it has not been waited for.
//
// Such memory is mapped twice. Kernels and copies use a view of their own, so the program's can be protected.
#pragma once

#include <cstdint>

#include "checks/operations.h"

namespace cudaemu::checks {

// For a new allocation, and at its release. Other kinds are left alone.
void separate_views(Allocation& allocation);
void join_views(const Allocation& allocation);

// Protects what the command may touch, until the host knows that it is over.
void guard_pages(const Queued& queued);
void open_finished_pages();
void open_all_pages();

// Accesses by this thread's host functions are part of their streams.
void exempt_this_thread();

}  // namespace cudaemu::checks
