#include "runtime/graph.h"

#include <algorithm>
#include <fstream>
#include <unordered_map>

#include "runtime/launch.h"
#include "runtime/stream.h"
#include "runtime/work.h"

namespace cudaemu {
namespace {

class EmptyCommand : public Command {
  public:
    CommandKind kind() const override { return CommandKind::empty; }
    std::unique_ptr<Work> start(Context&) const override { return nullptr; }
};

class ChildCommand final : public NestingCommand {
  public:
    using NestingCommand::NestingCommand;

    CommandKind kind() const override { return CommandKind::graph; }
};

class EventCommand final : public EmptyCommand {
  public:
    EventCommand(CommandKind kind, std::shared_ptr<Event> target) : event(std::move(target)), kind_(kind) {}

    CommandKind kind() const override { return kind_; }

    const std::shared_ptr<Event> event;

  private:
    const CommandKind kind_;
};

class HostFunctionCommand final : public Command {
  public:
    explicit HostFunctionCommand(HostFunction what)
        : call(what), inner_(make_host_call([what](cudaError_t) { what.function(what.argument); })) {}

    CommandKind kind() const override { return CommandKind::host; }
    std::unique_ptr<Work> start(Context& context) const override { return inner_->start(context); }

    const HostFunction call;

  private:
    const CommandPtr inner_;
};

bool has_memory_nodes(const Graph& graph) {
    return graph.contains(CommandKind::allocate) || graph.contains(CommandKind::free);
}

void link(GraphNode& from, GraphNode& to, EdgeData data) {
    from.dependents.push_back({&from, &to, data});
    to.dependencies.push_back({&from, &to, data});
}

void unlink(Edge edge) {
    const auto same = [&](const Edge& other) { return other.from == edge.from && other.to == edge.to; };
    std::erase_if(edge.from->dependents, same);
    std::erase_if(edge.to->dependencies, same);
}

const Edge* find_edge(const GraphNode& from, const GraphNode& to) {
    const auto& edges = from.dependents.size() < to.dependencies.size() ? from.dependents : to.dependencies;
    const auto found =
        std::ranges::find_if(edges, [&](const Edge& edge) { return edge.from == &from && edge.to == &to; });
    return found == edges.end() ? nullptr : &*found;
}

const char* label_of(CommandKind kind) {
    constexpr const char* labels[] = {"kernel",       "memcpy", "memset", "host",     "graph", "empty", "wait event",
                                      "record event", "",       "",       "allocate", "free",  "",      "conditional"};
    return labels[static_cast<int>(kind)];
}

std::string dot_of(const Graph& graph) {
    const auto name = [](const Object& object) { return "_" + hex(reinterpret_cast<uint64_t>(object.handle())); };
    std::string text = "subgraph cluster" + name(graph) + " {\n";
    for (const auto& node : graph.nodes()) {
        text += name(*node) + " [label=\"" + label_of(node->command->kind()) + "\"];\n";
        for (const auto& nested : graphs_in(*node->command)) text += dot_of(*nested);
    }
    for (const Edge& edge : graph.edges()) text += name(*edge.from) + " -> " + name(*edge.to) + ";\n";
    return text + "}\n";
}

}  // namespace

const Command& GraphNode::as(CommandKind kind) const {
    require(command->kind() == kind, cudaErrorInvalidValue, "the graph node is of another type");
    return *command;
}

void GraphNode::replace(CommandPtr with) { command = replacement(*command, std::move(with)); }

AttributeValue GraphNode::attribute(AttributeId id) const {
    const LaunchConfig& config = launch_of(as(CommandKind::kernel)).config;
    if (id == AttributeId::cooperative) return {.number = config.cooperative};
    if (id == AttributeId::cluster_dimension)
        return {.dimensions = {config.cluster.x, config.cluster.y, config.cluster.z}};
    return hints.get(id);
}

void GraphNode::set_attribute(const LaunchAttribute& attribute) {
    Launch launch = launch_of(as(CommandKind::kernel));
    if (apply_attribute(launch.config, attribute))
        command = make_launch(context_of(*command), std::move(launch));
    else
        hints.set(attribute.id, attribute.value);
}

void GraphNode::copy_attributes(const GraphNode& from) {
    command = replacement(from.as(CommandKind::kernel), command);
    hints = from.hints;
}

void Graph::destroy() {
    require(!embedded, cudaErrorInvalidValue, "the graph belongs to a node of another graph");
    withdraw(*this);
}

std::shared_ptr<Graph> Graph::create() {
    auto graph = std::make_shared<Graph>();
    publish(graph);
    return graph;
}

Graph::~Graph() {
    for (const auto& node : nodes_) withdraw(*node);
}

std::shared_ptr<Graph> Graph::clone() const {
    require(!has_memory_nodes(*this) && !contains(CommandKind::conditional), cudaErrorNotSupported,
            "a graph with memory nodes or conditional nodes cannot be cloned");
    auto copy = create();
    copy->user_references = user_references;
    std::unordered_map<const GraphNode*, GraphNode*> twins;
    for (const auto& node : nodes_) {
        const auto nested = graphs_in(*node->command);
        GraphNode& twin = copy->add(nested.empty() ? node->command : make_child_command(nested.front()), {});
        twin.hints = node->hints;
        twin.cloned_from = node->handle();
        twins[node.get()] = &twin;
    }
    for (const Edge& edge : edges()) link(*twins[edge.from], *twins[edge.to], edge.data);
    return copy;
}

GraphNode& Graph::add(CommandPtr command, std::span<void* const> dependencies, const EdgeData* data) {
    std::vector<GraphNode*> before;
    for (void* handle : dependencies) before.push_back(&node(handle));
    std::vector sorted = before;
    std::ranges::sort(sorted);
    require(std::ranges::adjacent_find(sorted) == sorted.end(), cudaErrorInvalidValue, "a dependency is listed twice");

    const auto& added = nodes_.emplace_back(std::make_shared<GraphNode>(*this, std::move(command)));
    publish(added);
    for (size_t i = 0; i < before.size(); ++i) link(*before[i], *added, data ? data[i] : EdgeData{});
    return *added;
}

void Graph::remove(GraphNode& node) {
    require(!has_memory_nodes(*this), cudaErrorNotSupported, "a graph with memory nodes cannot lose nodes or edges");
    while (!node.dependencies.empty()) unlink(node.dependencies.back());
    while (!node.dependents.empty()) unlink(node.dependents.back());
    withdraw(node);
    std::erase_if(nodes_, [&](const auto& other) { return other.get() == &node; });
}

void Graph::connect(std::span<void* const> from, std::span<void* const> to, const EdgeData* data) {
    for (size_t i = 0; i < from.size(); ++i) {
        GraphNode &source = node(from[i]), &target = node(to[i]);
        require(&source != &target && !find_edge(source, target));
        link(source, target, data ? data[i] : EdgeData{});
    }
}

void Graph::disconnect(std::span<void* const> from, std::span<void* const> to, const EdgeData* data) {
    require(!has_memory_nodes(*this), cudaErrorNotSupported, "a graph with memory nodes cannot lose nodes or edges");
    for (size_t i = 0; i < from.size(); ++i) {
        const Edge* edge = find_edge(node(from[i]), node(to[i]));
        require(edge && edge->data == (data ? data[i] : EdgeData{}));
        unlink(*edge);
    }
}

GraphNode& Graph::node(const void* handle) const {
    GraphNode& found = *find_node(handle);
    require(&found.graph == this, cudaErrorInvalidValue, "the node belongs to another graph");
    return found;
}

GraphNode& Graph::clone_of(const void* original) const {
    find_node(original);
    const auto found = std::ranges::find(nodes_, original, &GraphNode::cloned_from);
    require(found != nodes_.end());
    return **found;
}

std::vector<Edge> Graph::edges() const {
    std::vector<Edge> all;
    for (const auto& node : nodes_) all.insert(all.end(), node->dependencies.begin(), node->dependencies.end());
    return all;
}

bool Graph::contains(CommandKind kind) const {
    return std::ranges::any_of(nodes_, [&](const auto& node) {
        return node->command->kind() == kind ||
               std::ranges::any_of(graphs_in(*node->command), [&](const auto& graph) { return graph->contains(kind); });
    });
}

void Graph::write_dot(const char* path) const {
    std::ofstream file(path);
    file << "digraph dot {\n" << dot_of(*this) << "}\n" << std::flush;
    if (!file) throw Error(cudaErrorOperatingSystem, std::string("cannot write ") + path);
}

void list_nodes(const Graph& graph, bool only_roots, void** nodes, size_t& count) {
    std::vector<void*> all;
    for (const auto& node : graph.nodes())
        if (!only_roots || node->dependencies.empty()) all.push_back(node->handle());
    for (size_t i = 0; nodes && i < count; ++i) nodes[i] = i < all.size() ? all[i] : nullptr;
    count = nodes ? std::min(count, all.size()) : all.size();
}

void list_edges(std::span<const Edge> edges, void** from, void** to, EdgeData* data, size_t& count) {
    if (!from && !to) {
        count = edges.size();
        return;
    }
    for (size_t i = 0; i < count; ++i) {
        const bool exists = i < edges.size();
        require(data || !exists || edges[i].data == EdgeData{}, cudaErrorLossyQuery);
        if (from) from[i] = exists ? edges[i].from->handle() : nullptr;
        if (to) to[i] = exists ? edges[i].to->handle() : nullptr;
        if (data) data[i] = exists ? edges[i].data : EdgeData{};
    }
    count = std::min(count, edges.size());
}

std::shared_ptr<Graph> find_graph(const void* handle) { return from_handle<Graph>(handle, cudaErrorInvalidValue); }

std::shared_ptr<GraphNode> find_node(const void* handle) {
    return from_handle<GraphNode>(handle, cudaErrorInvalidValue);
}

NestingCommand::NestingCommand(std::vector<std::shared_ptr<Graph>> nested) : graphs(std::move(nested)) {
    for (const auto& graph : graphs) graph->embedded = true;
}

NestingCommand::~NestingCommand() {
    for (const auto& graph : graphs) withdraw(*graph);
}

std::unique_ptr<Work> NestingCommand::start(Context&) const { return nullptr; }

std::span<const std::shared_ptr<Graph>> graphs_in(const Command& command) {
    if (command.kind() != CommandKind::graph && command.kind() != CommandKind::conditional) return {};
    return static_cast<const NestingCommand&>(command).graphs;
}

CommandPtr replacement(const Command& old, CommandPtr fresh) {
    require(old.kind() == fresh->kind(), cudaErrorInvalidValue, "the graph node is of another type");
    if (old.kind() != CommandKind::kernel) return fresh;
    const LaunchConfig &kept = launch_of(old).config, &given = launch_of(*fresh).config;
    if (kept.cooperative == given.cooperative && kept.cluster == given.cluster) return fresh;
    Launch launch = launch_of(*fresh);
    launch.config.cooperative = kept.cooperative;
    launch.config.cluster = kept.cluster;
    return make_launch(context_of(*fresh), std::move(launch));
}

CommandPtr make_empty_command() { return std::make_shared<EmptyCommand>(); }

CommandPtr make_child_command(const std::shared_ptr<Graph>& graph, bool move) {
    require(!move || !graph->embedded);
    return std::make_shared<ChildCommand>(std::vector{move ? graph : graph->clone()});
}

CommandPtr make_event_command(CommandKind kind, std::shared_ptr<Event> event) {
    return std::make_shared<EventCommand>(kind, std::move(event));
}

Event& event_of(const Command& command) { return *static_cast<const EventCommand&>(command).event; }

CommandPtr make_host_function(HostFunction call) {
    require(call.function != nullptr);
    return std::make_shared<HostFunctionCommand>(call);
}

HostFunction host_function_of(const Command& command) {
    return deref(dynamic_cast<const HostFunctionCommand*>(&command)).call;
}

}  // namespace cudaemu
