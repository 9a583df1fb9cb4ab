// Graphs as programs build and edit them. As in CUDA, one graph is for one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/command.h"
#include "runtime/handle.h"
#include "runtime/hints.h"

namespace cudaemu {

class Condition;
class Event;
class Graph;
class GraphNode;
class UserObject;

// Laid out as cudaGraphEdgeData. Every edge is run as a full dependency, which the weaker kinds allow.
struct EdgeData {
    uint8_t from_port, to_port, type, reserved[5];

    bool operator==(const EdgeData&) const = default;
};

struct Edge {
    GraphNode *from, *to;
    EdgeData data;
};

class GraphNode : public Object {
  public:
    GraphNode(Graph& owner, CommandPtr what) : graph(owner), command(std::move(what)) {}

    // Both throw unless the node is of that kind.
    const Command& as(CommandKind kind) const;
    void replace(CommandPtr with);

    // A kernel node's.
    AttributeValue attribute(AttributeId id) const;
    void set_attribute(const LaunchAttribute& attribute);
    void copy_attributes(const GraphNode& from);

    Graph& graph;
    CommandPtr command;
    std::vector<Edge> dependencies, dependents;
    Hints hints;
    const void* cloned_from = nullptr;
};

class Graph : public Object {
  public:
    // These two publish the graph.
    static std::shared_ptr<Graph> create();
    std::shared_ptr<Graph> clone() const;

    ~Graph() override;

    void destroy();

    // `data` is null, or has an entry for each dependency.
    GraphNode& add(CommandPtr command, std::span<void* const> dependencies, const EdgeData* data = nullptr);
    void remove(GraphNode& node);
    void connect(std::span<void* const> from, std::span<void* const> to, const EdgeData* data);
    void disconnect(std::span<void* const> from, std::span<void* const> to, const EdgeData* data);

    // Throws unless the handle is of one of its nodes.
    GraphNode& node(const void* handle) const;
    GraphNode& clone_of(const void* original) const;

    const std::vector<std::shared_ptr<GraphNode>>& nodes() const { return nodes_; }
    std::vector<Edge> edges() const;

    // Whether it, or a graph inside it, has a node of that kind.
    bool contains(CommandKind kind) const;

    // In Graphviz's language.
    void write_dot(const char* path) const;

    // It belongs to a node of another graph, so the program may not destroy it.
    bool embedded = false;
    std::vector<std::shared_ptr<Condition>> conditions;
    std::multimap<const UserObject*, std::shared_ptr<void>> user_references;

  private:
    std::vector<std::shared_ptr<GraphNode>> nodes_;
};

// These throw cudaErrorInvalidValue for a bad handle.
std::shared_ptr<Graph> find_graph(const void* handle);
std::shared_ptr<GraphNode> find_node(const void* handle);

// As the C APIs list things: with no array, `count` becomes the number. Otherwise it is the size of the arrays, and
// becomes the number written.
void list_nodes(const Graph& graph, bool only_roots, void** nodes, size_t& count);
void list_edges(std::span<const Edge> edges, void** from, void** to, EdgeData* data, size_t& count);

// A command whose work is in graphs of its own: a child graph, or the bodies of a conditional.
class NestingCommand : public Command {
  public:
    explicit NestingCommand(std::vector<std::shared_ptr<Graph>> nested);
    ~NestingCommand() override;

    std::unique_ptr<Work> start(Context&) const override;

    const std::vector<std::shared_ptr<Graph>> graphs;
};

std::span<const std::shared_ptr<Graph>> graphs_in(const Command& command);

// `fresh`, except that a kernel keeps the attributes of the `old` one.
CommandPtr replacement(const Command& old, CommandPtr fresh);

CommandPtr make_empty_command();

// With `move`, the graph itself becomes the child; otherwise a clone does.
CommandPtr make_child_command(const std::shared_ptr<Graph>& graph, bool move = false);

// `kind` is record_event or wait_event.
CommandPtr make_event_command(CommandKind kind, std::shared_ptr<Event> event);
Event& event_of(const Command& command);

// Laid out as cudaHostNodeParams.
struct HostFunction {
    void (*function)(void*);
    void* argument;
};
CommandPtr make_host_function(HostFunction call);
HostFunction host_function_of(const Command& command);

}  // namespace cudaemu
