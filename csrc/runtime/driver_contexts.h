// Contexts as the driver API manages them: created, counted, destroyed, and stacked on each thread.
#pragma once

#include "runtime/context.h"

namespace cudaemu {

// cuInit. Using the runtime API counts too.
void initialise_driver();
void require_driver();

// A CUcontext is the address of its Context. Null is this thread's. These throw unless the context is alive.
Context& find_context(const void* handle);
inline Context& driver_context() { return find_context(nullptr); }

// It becomes current.
Context& create_context(int device, unsigned flags);
void destroy_context(const void* handle);

Context& retain_primary_context(int device);
void release_primary_context(int device);
void reset_primary_context(int device);
bool is_active(const Context& context);

void push_context(const void* handle);
Context* pop_context();

// Replaces the top of this thread's stack. Null pops it.
void set_current_context(const void* handle);

}  // namespace cudaemu
