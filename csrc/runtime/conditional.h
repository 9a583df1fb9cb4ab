// Conditional nodes: graphs that run once, again or not at all, as kernels decide.
#pragma once

#include <cstdint>

#include "runtime/plan.h"

namespace cudaemu {

// Numbered as cudaGraphConditionalNodeType is.
enum class ConditionalType : int { if_else, while_loop, switch_case };

// A condition's handle is the device address of its value.
uint64_t create_condition(Graph& graph, uint32_t default_value, unsigned flags);

// The command, with `bodies` new, empty graphs. Their handles stay in `handles` for as long as it lives.
struct Conditional {
    CommandPtr command;
    void** handles;
};
Conditional make_conditional(uint64_t condition, ConditionalType type, unsigned bodies);

// Gives the graph's conditions their default values.
CommandPtr make_condition_reset(const Graph& graph);

std::unique_ptr<Work> start_conditional(const Step& step, Context& context);

}  // namespace cudaemu
