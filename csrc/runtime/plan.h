// A graph as a list of steps, each after the steps that it depends on.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph.h"
#include "runtime/scheduler.h"

namespace cudaemu {

struct Step;
using Plan = std::vector<Step>;

struct Step {
    const void* node = nullptr;
    CommandPtr command;
    std::vector<uint32_t> after = {};  // Indices of earlier steps.
    bool enabled = true;
    bool last = true;               // No step depends on it.
    std::vector<Plan> bodies = {};  // A conditional's.
    uint32_t child_steps = 0;       // How many of the steps that follow are its child graph's.

    // Null unless the step is of that kind.
    Event* event(CommandKind kind) const { return command->kind() == kind ? &event_of(*command) : nullptr; }
};

// A child graph's steps lie between its node's step and an empty one. Graphs whose nodes CUDA would pair up in an
// update give their steps in the same order. Throws if there is a cycle.
Plan make_plan(const Graph& graph);

// A task for each step. The caller holds no lock, since this may compile.
std::vector<TaskPtr> start_steps(std::span<const Step> plan, Context& context, int priority);

// Told of each step's task. It may give one more task for it to wait for.
using StepHook = std::function<Task*(const Step&, const TaskPtr&)>;

// Schedules the tasks after `first`, and gives a task for their end.
TaskPtr schedule_steps(std::span<const Step> plan, std::span<const TaskPtr> tasks, Context& context, Task* first,
                       const StepHook& hook = {});

}  // namespace cudaemu
