// What every entry point of the runtime API shares.
#pragma once

#include <type_traits>

#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

namespace cudaemu::cudart {

using cudaStream_t = void*;

// Records the exception in flight as this thread's last error.
cudaError_t record_current_exception() noexcept;

// Runs the body of an entry point. It may return a status that is no failure, as cudaErrorNotReady is.
template <class Body>
cudaError_t guard(Body&& body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return cudaSuccess;
        } else {
            return body();
        }
    } catch (...) {
        return record_current_exception();
    }
}

// Which stream a null handle means: programs built with --default-stream per-thread call entry points of their own.
struct DefaultStream {
    bool per_thread;

    std::shared_ptr<Stream> operator()(cudaStream_t handle = nullptr) const { return find_stream(handle, per_thread); }
};

}  // namespace cudaemu::cudart

// Defines the entry point `name` and its twin with `suffix`, _ptsz or _ptds. Their body follows,
// and finds streams with `stream_of(handle)`.
#define CUDART_STREAM_API(name, suffix, parameters, arguments)                                               \
    static cudaError_t name##_guarded(DefaultStream stream_of, CUDART_LIST parameters) noexcept;             \
    extern "C" cudaError_t name parameters { return name##_guarded({false}, CUDART_LIST arguments); }        \
    extern "C" cudaError_t name##suffix parameters { return name##_guarded({true}, CUDART_LIST arguments); } \
    static cudaError_t name##_guarded(DefaultStream stream_of, CUDART_LIST parameters) noexcept
#define CUDART_LIST(...) __VA_ARGS__
