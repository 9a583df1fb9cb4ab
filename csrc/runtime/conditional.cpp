#include "runtime/conditional.h"

#include <algorithm>

#include "runtime/context.h"
#include "runtime/device_calls.h"
#include "runtime/memory.h"

namespace cudaemu {

class Condition {
  public:
    Condition(Context& context, std::optional<uint32_t> initial)
        : initial_(initial), storage_(allocate(context, MemoryKind::variable, sizeof(uint32_t), {.flags = kMark})) {
        value() = 0;
    }
    ~Condition() { release(*storage_); }

    static std::shared_ptr<Condition> create(Context& context, std::optional<uint32_t> initial) {
        auto condition = std::make_shared<Condition>(context, initial);
        condition->storage_->owner = std::make_shared<std::weak_ptr<Condition>>(condition);
        return condition;
    }

    // Null unless `handle` is a condition's.
    static std::shared_ptr<Condition> find(uint64_t handle) {
        const auto storage = find_allocation(handle);
        if (!storage || storage->address != handle || storage->flags != kMark) return nullptr;
        return std::static_pointer_cast<std::weak_ptr<Condition>>(storage->owner)->lock();
    }

    uint64_t handle() const { return storage_->address; }
    std::atomic_ref<uint32_t> value() const { return std::atomic_ref(*reinterpret_cast<uint32_t*>(storage_->host)); }

    void reset() const {
        if (initial_) value() = *initial_;
    }

    bool has_node = false;

  private:
    static constexpr unsigned kMark = 1u << 30;

    const std::optional<uint32_t> initial_;
    const std::shared_ptr<Allocation> storage_;
};

namespace {

constexpr unsigned kAssignDefault = 1;

class ConditionalCommand final : public NestingCommand {
  public:
    ConditionalCommand(std::vector<std::shared_ptr<Graph>> bodies, std::shared_ptr<Condition> on, ConditionalType how)
        : NestingCommand(std::move(bodies)), condition(std::move(on)), type(how) {
        for (const auto& graph : graphs) handles.push_back(graph->handle());
    }

    CommandKind kind() const override { return CommandKind::conditional; }

    const std::shared_ptr<Condition> condition;
    const ConditionalType type;
    std::vector<void*> handles;
};

// Reads the condition and schedules the body that it picks. A loop is its own sequel.
class Decision final : public SerialWork {
  public:
    Decision(Context& context, std::shared_ptr<const Step> step) : SerialWork(context), step_(std::move(step)) {}

    Sequel sequel() override { return std::move(sequel_); }

  private:
    void run() override {
        const auto& node = static_cast<const ConditionalCommand&>(*step_->command);
        const uint32_t value = node.condition->value();
        const size_t choice = node.type == ConditionalType::switch_case ? value : value == 0;
        if (choice >= step_->bodies.size()) return;
        const Plan& body = step_->bodies[choice];
        sequel_.after = schedule_steps(body, start_steps(body, context_, 0), context_, nullptr);
        if (node.type == ConditionalType::while_loop) sequel_.then = std::make_unique<Decision>(context_, step_);
    }

    const std::shared_ptr<const Step> step_;
    Sequel sequel_;
};

void gather_conditions(const Graph& graph, std::vector<std::shared_ptr<Condition>>& conditions) {
    conditions.insert(conditions.end(), graph.conditions.begin(), graph.conditions.end());
    for (const auto& node : graph.nodes())
        if (node->command->kind() == CommandKind::graph)
            gather_conditions(*graphs_in(*node->command).front(), conditions);
}

const DeviceCallDefinition set_conditional("cudaGraphSetConditional", [](engine::DeviceThread& thread,
                                                                         const std::byte* arguments, std::byte*) {
    const auto condition = Condition::find(arguments_as<uint64_t>(arguments));
    if (!condition)
        thread.fail(engine::FaultKind::illegal_address, "bad-handle",
                    "cudaGraphSetConditional was given no handle from cudaGraphConditionalHandleCreate");
    condition->value() = arguments_as<uint32_t>(arguments + sizeof(uint64_t));
});

}  // namespace

uint64_t create_condition(Graph& graph, uint32_t default_value, unsigned flags) {
    require(flags <= kAssignDefault);
    const auto initial = flags == kAssignDefault ? std::optional(default_value) : std::nullopt;
    return graph.conditions.emplace_back(Condition::create(working_context(), initial))->handle();
}

Conditional make_conditional(uint64_t handle, ConditionalType type, unsigned bodies) {
    const auto condition = Condition::find(handle);
    require(condition && !condition->has_node, cudaErrorInvalidValue,
            "each conditional node needs a handle of its own");
    constexpr unsigned most_bodies[] = {2, 1, 1 << 16};
    require(type >= ConditionalType::if_else && type <= ConditionalType::switch_case);
    require(bodies >= 1 && bodies <= most_bodies[static_cast<int>(type)]);
    condition->has_node = true;
    std::vector<std::shared_ptr<Graph>> graphs(bodies);
    std::ranges::generate(graphs, Graph::create);
    auto command = std::make_shared<ConditionalCommand>(std::move(graphs), condition, type);
    return {command, command->handles.data()};
}

CommandPtr make_condition_reset(const Graph& graph) {
    std::vector<std::shared_ptr<Condition>> conditions;
    gather_conditions(graph, conditions);
    if (conditions.empty()) return make_empty_command();
    return make_device_call([conditions] {
        for (const auto& condition : conditions) condition->reset();
    });
}

std::unique_ptr<Work> start_conditional(const Step& step, Context& context) {
    // The bodies start on whichever thread decides, so their kernels are compiled now.
    for (const Plan& body : step.bodies) start_steps(body, context, 0);
    return std::make_unique<Decision>(context, std::make_shared<Step>(step));
}

}  // namespace cudaemu
