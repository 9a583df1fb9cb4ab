// What the engine does for gdb. The other side is cudaemu/cli/gdb_extension.py.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/environment.h"

namespace cudaemu::engine {

class BlockState;

// The variant of a kernel that gdb can step through. Only -G builds have one: for others, CodeSource::load gives null.
inline constexpr char kDebugVariant[] = "debug";

// Whether a debugger started this process, or CUDAEMU_DEBUG says that one will attach.
bool debugging();

// Whether the user may want to stop in this cluster. The others run ordinary code, which has no breakpoints to test.
bool is_chosen(Dim3 cluster_index, Dim3 cluster_size);

// Debug code points to local, shared, param and const memory by host addresses. This gives the usual generic one.
std::optional<uint64_t> from_debug_pointer(const BlockState& block, uint64_t gang, uint64_t address);

// Calls `cudaemu_fault`, which is a place for a breakpoint, while the kernel's frames are still on the stack.
void show_to_debugger(const Fault& fault);

}  // namespace cudaemu::engine
