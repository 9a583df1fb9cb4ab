// Memory nodes. Their address is fixed when the node is made; kernels can reach it between allocation and free.
#pragma once

#include <span>

#include "runtime/command.h"
#include "runtime/memory.h"
#include "runtime/pool.h"

namespace cudaemu {

struct Step;

CommandPtr make_graph_allocation(const PoolProperties& pool, std::span<const Access> accesses, uint64_t size);
CommandPtr make_graph_allocation(Context& context, PeerMask peers, uint64_t size);
CommandPtr make_graph_free(uint64_t address);
const Allocation& allocation_of(const Command& command);

bool is_graph_memory(const Allocation& allocation);

// Frees it from outside a graph.
void free_graph_memory(Allocation& allocation);

// Before a launch: throws if it would allocate what is allocated, or free what is not. After it: notes what it does.
void check_graph_memory(std::span<const Step> plan, bool auto_free);
void note_graph_memory(std::span<const Step> plan);

// Numbered as cudaGraphMemAttributeType is.
enum class GraphMemoryAttribute : int { used, used_peak, reserved, reserved_peak };

uint64_t graph_memory_attribute(int device, GraphMemoryAttribute attribute);
void set_graph_memory_attribute(int device, GraphMemoryAttribute attribute, uint64_t value);
void trim_graph_memory(int device);

}  // namespace cudaemu
