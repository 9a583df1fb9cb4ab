// Stream capture: work that is submitted becomes nodes of a graph, instead of running.
#pragma once

#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "runtime/graph.h"
#include "runtime/stream.h"

namespace cudaemu {

// Numbered as cudaStreamCaptureMode and cudaStreamCaptureStatus are.
enum class CaptureMode : int { global, thread_only, relaxed };
enum class CaptureStatus : int { none, active, invalidated };

struct CaptureInfo {
    CaptureStatus status = CaptureStatus::none;
    uint64_t id = 0;
    void* graph = nullptr;
    std::span<void* const> dependencies = {};  // Good until the stream's next call.
    const EdgeData* edge_data = nullptr;
};

class Capture {
  public:
    // Into a new graph, or after `dependencies` in the given one.
    static void begin(Stream& stream, CaptureMode mode, std::shared_ptr<Graph> graph = {},
                      std::span<void* const> dependencies = {});

    // The graph's handle. The capture ends even if this throws because it was invalidated or not joined.
    static void* end(Stream& stream);

    static CaptureInfo info(Stream& stream);
    static void update_dependencies(Stream& stream, std::span<void* const> nodes, bool replace);
    static CaptureMode exchange_thread_mode(CaptureMode mode);

    // Whether any stream is capturing. It takes no lock.
    static bool any();

    // These return false if the call is no part of a capture.
    static bool add(Stream& stream, const CommandPtr& command);
    static bool record(Stream& stream, Event& event);
    static bool wait(Stream& stream, Event& event);

    // Runs `call`. If it throws, the stream's capture is invalidated.
    template <class Call>
    static void attempt(Stream& stream, Call call) {
        try {
            call();
        } catch (...) {
            invalidate(stream);
            throw;
        }
    }

    // What a capture forbids. Each invalidates the captures that it concerns, and throws.
    static void refuse(Stream& stream, const char* action);
    static void check_unsafe_call();
    static void check_synchronization(const Context& context);
    static void check_legacy_stream(const Context& context);  // Under the ordering lock, like the next.
    static void check_event(const Event& event);

    // For a stream that is destroyed, or a context that is reset.
    static void abandon(Stream& stream);
    static void abandon_all(const Context& context);

  private:
    static void invalidate(Stream& stream);

    template <class Concerns>
    static void forbid(Concerns concerns, cudaError_t code, const std::string& explanation);

    void check_valid() const;
    void dissolve();

    std::shared_ptr<Graph> graph_;
    bool owns_graph_ = false;
    uint64_t id_ = 0;
    std::vector<EdgeData> plain_edges_;
    CaptureMode mode_ = CaptureMode::global;
    std::thread::id thread_;
    CaptureStatus status_ = CaptureStatus::active;
    std::vector<std::shared_ptr<Stream>> streams_;  // The first is where it began.
};

}  // namespace cudaemu
