#include "runtime/executable.h"

#include <algorithm>

#include "runtime/context.h"
#include "runtime/graph_memory.h"
#include "runtime/stream.h"

namespace cudaemu {
namespace {

void gather_references(const Graph& graph, std::vector<std::shared_ptr<void>>& references) {
    for (const auto& [object, reference] : graph.user_references) references.push_back(reference);
    for (const auto& node : graph.nodes())
        for (const auto& nested : graphs_in(*node->command)) gather_references(*nested, references);
}

void check_bodies(const Plan& plan, bool inside_conditional) {
    for (const Step& step : plan) {
        const CommandKind kind = step.command->kind();
        const bool allowed =
            kind == CommandKind::conditional || (kind <= CommandKind::empty && kind != CommandKind::host);
        require(allowed || !inside_conditional, cudaErrorInvalidValue,
                "the body of a conditional node may hold no host, event or memory nodes");
        for (const Plan& body : step.bodies) check_bodies(body, true);
    }
}

// `offset` is what to take from the indices in `old` to compare them.
UpdateInfo compare(std::span<const Step> old, std::span<const Step> fresh, uint32_t offset = 0) {
    if (old.size() != fresh.size()) return {UpdateResult::topology_changed};
    for (size_t i = 1; i < old.size(); ++i) {
        const auto same = [&](uint32_t left, uint32_t right) { return left - offset == right; };
        if (!std::ranges::equal(old[i].after, fresh[i].after, same) || old[i].bodies.size() != fresh[i].bodies.size())
            return {UpdateResult::topology_changed, fresh[i].node};
        if (old[i].command->kind() != fresh[i].command->kind()) return {UpdateResult::node_type_changed, fresh[i].node};
        for (size_t body = 0; body < old[i].bodies.size(); ++body)
            if (const auto info = compare(old[i].bodies[body], fresh[i].bodies[body]);
                info.result != UpdateResult::success)
                return info;
    }
    return {};
}

void take_commands(std::span<Step> old, std::span<const Step> fresh) {
    for (size_t i = 0; i < old.size(); ++i) {
        old[i].command = fresh[i].command;
        for (size_t body = 0; body < old[i].bodies.size(); ++body)
            take_commands(old[i].bodies[body], fresh[i].bodies[body]);
    }
}

}  // namespace

Executable::Executable(const Graph& graph, uint64_t flags)
    : context_(working_context()), flags_(flags), plan_(make_plan(graph)) {
    require(flags <= (kAutoFreeOnLaunch | kUploadOnInstantiate | kDeviceLaunch | kUseNodePriority));
    if (flags & kDeviceLaunch) throw Unsupported("launching graphs from kernels");
    check_bodies(plan_, false);
    index(plan_);
    gather_references(graph, user_references_);
}

void Executable::index(Plan& plan) {
    for (Step& step : plan) {
        if (step.node) steps_[step.node] = &step;
        for (Plan& body : step.bodies) index(body);
    }
}

void Executable::launch(Stream& stream) {
    const std::lock_guard lock(mutex_);
    check_graph_memory(plan_, flags_ & kAutoFreeOnLaunch);
    stream.submit(plan_, last_launch_);
    note_graph_memory(plan_);
    // The launch keeps the user objects alive.
    if (!user_references_.empty()) stream.submit(make_device_call([references = user_references_] {}));
}

Step& Executable::step_of(const void* node) {
    const auto found = steps_.find(node);
    require(found != steps_.end(), cudaErrorInvalidValue, "the node was not in the graph that was instantiated");
    return *found->second;
}

Step& Executable::switchable_step_of(const void* node) {
    Step& step = step_of(node);
    require(step.command->kind() <= CommandKind::fill, cudaErrorInvalidValue,
            "only kernel, memcpy and memset nodes can be disabled");
    return step;
}

void Executable::replace(const void* node, CommandPtr command) {
    const std::lock_guard lock(mutex_);
    Step& step = step_of(node);
    command = replacement(*step.command, std::move(command));
    if (command->kind() == CommandKind::graph) {
        // The node's step stands where a plan has its first.
        const Plan fresh = make_plan(*graphs_in(*command).front());
        const std::span old(&step, 1 + step.child_steps);
        const uint32_t position = old.data()[1].after.front();
        require(compare(old, fresh, position).result == UpdateResult::success, cudaErrorGraphExecUpdateFailure,
                "the new child graph has another shape");
        take_commands(old.subspan(1), std::span(fresh).subspan(1));
    }
    step.command = std::move(command);
}

void Executable::enable(const void* node, bool enabled) {
    const std::lock_guard lock(mutex_);
    switchable_step_of(node).enabled = enabled;
}

bool Executable::enabled(const void* node) {
    const std::lock_guard lock(mutex_);
    return switchable_step_of(node).enabled;
}

UpdateInfo Executable::update(const Graph& graph) {
    const Plan fresh = make_plan(graph);
    const std::lock_guard lock(mutex_);
    const UpdateInfo info = compare(plan_, fresh);
    if (info.result != UpdateResult::success) return info;
    take_commands(plan_, fresh);
    user_references_.clear();
    gather_references(graph, user_references_);
    return info;
}

}  // namespace cudaemu
