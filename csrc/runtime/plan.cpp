#include "runtime/plan.h"

#include <unordered_map>

#include "runtime/conditional.h"

namespace cudaemu {
namespace {

// Depth first, from the nodes that nothing depends on.
std::vector<const GraphNode*> in_dependency_order(const Graph& graph) {
    std::vector<const GraphNode*> order;
    std::unordered_map<const GraphNode*, bool> placed;
    std::vector<std::pair<const GraphNode*, size_t>> path;
    constexpr const char* cycle = "the graph has a cycle";
    for (const auto& sink : graph.nodes()) {
        if (sink->dependents.empty()) path.emplace_back(sink.get(), 0);
        while (!path.empty()) {
            auto& [node, next] = path.back();
            if (next == node->dependencies.size()) {
                placed[node] = true;
                order.push_back(node);
                path.pop_back();
                continue;
            }
            const GraphNode* before = node->dependencies[next++].from;
            const auto [entry, unseen] = placed.emplace(before, false);
            require(unseen || entry->second, cudaErrorInvalidValue, cycle);
            if (unseen) path.emplace_back(before, 0);
        }
    }
    require(order.size() == graph.nodes().size(), cudaErrorInvalidValue, cycle);
    return order;
}

uint32_t add_step(Plan& plan, Step step) {
    for (uint32_t before : step.after) plan[before].last = false;
    plan.push_back(std::move(step));
    return plan.size() - 1;
}

// The graph's roots come after the steps `first`. Returns its last steps.
std::vector<uint32_t> add_graph(Plan& plan, const Graph& graph, const std::vector<uint32_t>& first) {
    std::unordered_map<const GraphNode*, uint32_t> end_of;
    std::vector<uint32_t> last;
    for (const GraphNode* node : in_dependency_order(graph)) {
        Step step = {node->handle(), node->command};
        for (const Edge& edge : node->dependencies) step.after.push_back(end_of[edge.from]);
        if (step.after.empty()) step.after = first;
        const auto nested = graphs_in(*node->command);
        if (node->command->kind() == CommandKind::conditional)
            for (const auto& body : nested) step.bodies.push_back(make_plan(*body));

        uint32_t end = add_step(plan, std::move(step));
        if (node->command->kind() == CommandKind::graph) {
            const uint32_t start = end;
            end = add_step(plan, {nullptr, make_empty_command(), add_graph(plan, *nested.front(), {start})});
            plan[start].child_steps = end - start - 1;
        }
        end_of[node] = end;
        if (node->dependents.empty()) last.push_back(end);
    }
    return last.empty() ? first : last;
}

}  // namespace

Plan make_plan(const Graph& graph) {
    Plan plan;
    const std::vector<uint32_t> first = {add_step(plan, {nullptr, make_condition_reset(graph)})};
    add_graph(plan, graph, first);
    return plan;
}

std::vector<TaskPtr> start_steps(std::span<const Step> plan, Context& context, int priority) {
    std::vector<TaskPtr> tasks;
    tasks.reserve(plan.size());
    for (const Step& step : plan) {
        std::unique_ptr<Work> work;
        if (step.enabled) work = step.bodies.empty() ? start(step.command, context) : start_conditional(step, context);
        tasks.push_back(std::make_shared<Task>(context, std::move(work), priority));
    }
    return tasks;
}

TaskPtr schedule_steps(std::span<const Step> plan, std::span<const TaskPtr> tasks, Context& context, Task* first,
                       const StepHook& hook) {
    std::vector<Task*> after, last = {first};
    for (size_t i = 0; i < plan.size(); ++i) {
        after.clear();
        for (uint32_t before : plan[i].after) after.push_back(tasks[before].get());
        if (after.empty()) after.push_back(first);
        if (hook) after.push_back(hook(plan[i], tasks[i]));
        schedule(tasks[i], after);
        if (plan[i].last) last.push_back(tasks[i].get());
    }
    auto end = std::make_shared<Task>(context, nullptr);
    schedule(end, last);
    return end;
}

}  // namespace cudaemu
