#include "runtime/capture.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "runtime/context.h"
#include "runtime/graph.h"

namespace cudaemu {
namespace {

std::atomic<size_t> open_count = 0;
std::atomic<uint64_t> next_id = 1;
thread_local CaptureMode thread_mode = CaptureMode::global;

// Under the ordering lock.
std::vector<std::shared_ptr<Capture>>& open_captures() {
    static auto& captures = *new std::vector<std::shared_ptr<Capture>>;
    return captures;
}

void check_mode(CaptureMode mode) { require(mode >= CaptureMode::global && mode <= CaptureMode::relaxed); }

void merge(std::vector<void*>& into, std::span<void* const> nodes) {
    for (void* node : nodes)
        if (std::ranges::find(into, node) == into.end()) into.push_back(node);
}

// The nodes with these handles, and all that they depend on.
std::unordered_set<const void*> with_ancestors(const Graph& graph, std::vector<void*> open) {
    std::unordered_set<const void*> reached(open.begin(), open.end());
    while (!open.empty()) {
        const GraphNode& node = graph.node(open.back());
        open.pop_back();
        for (const Edge& edge : node.dependencies)
            if (reached.insert(edge.from->handle()).second) open.push_back(edge.from->handle());
    }
    return reached;
}

}  // namespace

bool Capture::any() { return open_count.load(std::memory_order_relaxed) != 0; }

void Capture::begin(Stream& stream, CaptureMode mode, std::shared_ptr<Graph> graph,
                    std::span<void* const> dependencies) {
    check_mode(mode);
    require(!stream.legacy(), cudaErrorStreamCaptureUnsupported,
            "the legacy default stream cannot be captured: create a stream, or use cudaStreamPerThread");
    const std::lock_guard lock(ordering_lock());
    require(!stream.captured_.capture, cudaErrorIllegalState, "the stream is already being captured");
    for (void* node : dependencies) graph->node(node);

    const auto capture = std::make_shared<Capture>();
    capture->owns_graph_ = !graph;
    capture->graph_ = graph ? std::move(graph) : Graph::create();
    capture->id_ = next_id++;
    capture->mode_ = mode;
    capture->thread_ = std::this_thread::get_id();
    capture->streams_ = {stream.shared_from_this()};
    stream.captured_ = {capture, {dependencies.begin(), dependencies.end()}};
    open_captures().push_back(capture);
    ++open_count;
}

void* Capture::end(Stream& stream) {
    std::shared_ptr<Graph> graph;  // Outlives the lock, since its destructor may call the program.
    const std::lock_guard lock(ordering_lock());
    const std::shared_ptr<Capture> capture = stream.captured_.capture;
    require(capture != nullptr, cudaErrorIllegalState, "the stream is not being captured");
    forbid([&](const Capture& open) { return &open == capture.get() && open.streams_.front().get() != &stream; },
           cudaErrorStreamCaptureUnmatched, "a capture must end in the stream in which it began");
    graph = capture->graph_;
    try {
        require(capture->mode_ == CaptureMode::relaxed || capture->thread_ == std::this_thread::get_id(),
                cudaErrorStreamCaptureWrongThread, "only a relaxed capture may be ended by another thread");
        capture->check_valid();
        const auto joined = with_ancestors(*graph, stream.captured_.nodes);
        for (const auto& member : capture->streams_)
            for (void* node : member->captured_.nodes)
                require(joined.contains(node), cudaErrorStreamCaptureUnjoined,
                        "a stream that joined the capture has work that the first stream never waited for");
    } catch (...) {
        capture->dissolve();
        throw;
    }
    capture->owns_graph_ = false;
    capture->dissolve();
    return graph->handle();
}

void Capture::dissolve() {
    status_ = CaptureStatus::none;
    if (owns_graph_) withdraw(*graph_);
    graph_.reset();
    for (const auto& stream : std::exchange(streams_, {})) stream->captured_ = {};
    --open_count;
    std::erase_if(open_captures(), [this](const auto& capture) { return capture.get() == this; });
}

void Capture::abandon(Stream& stream) {
    const std::lock_guard lock(ordering_lock());
    if (const auto capture = stream.captured_.capture; capture && capture->streams_.front().get() == &stream)
        capture->dissolve();
}

void Capture::abandon_all(const Context& context) {
    const std::lock_guard lock(ordering_lock());
    for (const auto& capture : std::vector(open_captures()))
        if (capture->streams_.front()->belongs_to(context)) capture->dissolve();
}

CaptureInfo Capture::info(Stream& stream) {
    const std::lock_guard lock(ordering_lock());
    if (const auto& [capture, nodes] = stream.captured_; capture) {
        if (capture->plain_edges_.size() < nodes.size()) capture->plain_edges_.resize(nodes.size());
        return {capture->status_, capture->id_, capture->graph_->handle(), nodes, capture->plain_edges_.data()};
    }
    if (stream.legacy())
        for (const auto& open : open_captures())
            for (const auto& member : open->streams_)
                require(!member->belongs_to(stream.context_) || (member->flags_ & kStreamNonBlocking),
                        cudaErrorStreamCaptureImplicit);
    return {};
}

void Capture::update_dependencies(Stream& stream, std::span<void* const> nodes, bool replace) {
    const std::lock_guard lock(ordering_lock());
    CapturePoint& point = stream.captured_;
    require(point.capture != nullptr, cudaErrorIllegalState, "the stream is not being captured");
    point.capture->check_valid();
    for (void* node : nodes) point.capture->graph_->node(node);
    // The nodes may be the very array that info() gave out.
    std::vector<void*> updated = replace ? std::vector<void*>() : point.nodes;
    merge(updated, nodes);
    point.nodes = std::move(updated);
}

CaptureMode Capture::exchange_thread_mode(CaptureMode mode) {
    check_mode(mode);
    return std::exchange(thread_mode, mode);
}

void Capture::check_valid() const { require(status_ == CaptureStatus::active, cudaErrorStreamCaptureInvalidated); }

bool Capture::add(Stream& stream, const CommandPtr& command) {
    if (!any()) return false;
    const std::lock_guard lock(ordering_lock());
    CapturePoint& point = stream.captured_;
    if (!point.capture) return false;
    point.capture->check_valid();
    GraphNode& node = point.capture->graph_->add(command, point.nodes);
    node.hints = stream.hints_;
    node.hints.set(AttributeId::priority, {.number = stream.priority_});
    point.nodes = {node.handle()};
    return true;
}

bool Capture::record(Stream& stream, Event& event) {
    if (!any()) return false;
    const std::lock_guard lock(ordering_lock());
    if (!stream.captured_.capture) return false;
    stream.captured_.capture->check_valid();
    event.captured_ = stream.captured_;
    return true;
}

bool Capture::wait(Stream& stream, Event& event) {
    const std::lock_guard lock(ordering_lock());
    const std::shared_ptr<Capture>&own = stream.captured_.capture, &other = event.captured_.capture;
    const auto either = [&](const Capture& capture) { return &capture == own.get() || &capture == other.get(); };
    if (!other) {
        if (own && event.recording_)
            forbid(either, cudaErrorStreamCaptureIsolation,
                   "a stream that is being captured waited for an event from outside the capture");
        return own != nullptr;
    }
    require(other->status_ != CaptureStatus::none, cudaErrorInvalidValue,
            "the event was last recorded in a capture that has ended");
    if (stream.legacy()) forbid(either, cudaErrorStreamCaptureImplicit, "the legacy stream cannot join a capture");
    if (own && own != other) forbid(either, cudaErrorStreamCaptureMerge, "two captures cannot be merged");
    other->check_valid();
    if (!own) {
        stream.captured_.capture = other;
        other->streams_.push_back(stream.shared_from_this());
    }
    merge(stream.captured_.nodes, event.captured_.nodes);
    return true;
}

template <class Concerns>
void Capture::forbid(Concerns concerns, cudaError_t code, const std::string& explanation) {
    bool concerned = false;
    for (const auto& capture : open_captures()) {
        if (!concerns(*capture)) continue;
        capture->status_ = CaptureStatus::invalidated;
        concerned = true;
    }
    if (concerned) throw Error(code, "capture: " + explanation);
}

void Capture::invalidate(Stream& stream) {
    if (!any()) return;
    const std::lock_guard lock(ordering_lock());
    if (stream.captured_.capture) stream.captured_.capture->status_ = CaptureStatus::invalidated;
}

void Capture::refuse(Stream& stream, const char* action) {
    if (!any()) return;
    const std::lock_guard lock(ordering_lock());
    forbid([&](const Capture& capture) { return &capture == stream.captured_.capture.get(); },
           cudaErrorStreamCaptureUnsupported, std::string("cannot ") + action + " a stream that is being captured");
}

void Capture::check_unsafe_call() {
    if (!any() || thread_mode == CaptureMode::relaxed) return;
    const std::lock_guard lock(ordering_lock());
    const auto guards_this_thread = [](const Capture& capture) {
        if (capture.thread_ == std::this_thread::get_id()) return capture.mode_ != CaptureMode::relaxed;
        return capture.mode_ == CaptureMode::global && thread_mode == CaptureMode::global;
    };
    forbid(guards_this_thread, cudaErrorStreamCaptureUnsupported,
           "a graph would not repeat this allocation or free: use cudaMallocAsync, or cudaStreamCaptureModeRelaxed");
}

void Capture::check_synchronization(const Context& context) {
    if (!any()) return;
    const std::lock_guard lock(ordering_lock());
    forbid([&](const Capture& capture) { return capture.streams_.front()->belongs_to(context); },
           cudaErrorStreamCaptureUnsupported, "cannot synchronise a device while one of its streams is being captured");
}

void Capture::check_legacy_stream(const Context& context) {
    if (!any()) return;
    const auto blocks_it = [&](const auto& stream) {
        return stream->belongs_to(context) && !(stream->flags_ & kStreamNonBlocking);
    };
    forbid([&](const Capture& capture) { return std::ranges::any_of(capture.streams_, blocks_it); },
           cudaErrorStreamCaptureImplicit,
           "the legacy default stream was used while a blocking stream is being captured: name the stream in the call");
}

void Capture::check_event(const Event& event) {
    if (!event.captured_.capture) return;
    forbid([&](const Capture& capture) { return &capture == event.captured_.capture.get(); }, cudaErrorCapturedEvent,
           "an event that was recorded in a capture cannot be queried or waited for by the host");
    throw Error(cudaErrorInvalidValue, "the event was last recorded in a capture that has ended");
}

}  // namespace cudaemu
