// How the driver API's entry points are defined.
//
// Many of them take the same arguments as a call of the runtime API, and mean the same. So this library holds a private
// copy of libcudart's entry points, and forwards to those. The rest are plain functions that throw.
#pragma once

#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "abi/cudart/api.h"
#include "runtime/driver_contexts.h"

namespace cudaemu::cuda {

using CUresult = int;
using Handle = void*;
using cudart::DefaultStream;

constexpr int kDriverVersion = 13000;

// What must be there before a call may run.
enum class Needs {
    nothing,
    driver,       // cuInit.
    any_context,  // Its handles tell the context, so the thread need not have one.
    context,
};

// No entry point has more arguments than this, and each is an integer or a pointer, or travels as one. So all can be
// declared alike, and take their types from the function that implements them.
using Word = uintptr_t;
constexpr size_t kMaxArguments = 15;
#define CUDA_WORDS(type)                                                                                          \
    type a0, type a1, type a2, type a3, type a4, type a5, type a6, type a7, type a8, type a9, type a10, type a11, \
        type a12, type a13, type a14
using Arguments = const Word (&)[kMaxArguments];

// Checks `needs`, runs `body`, and turns its status or exception into a CUresult.
CUresult run(Needs needs, cudaError_t (*body)(Arguments), Arguments arguments) noexcept;

template <class T>
T from_word(Word word) {
    static_assert(sizeof(T) <= sizeof word && !std::is_floating_point_v<T>);
    T value;
    std::memcpy(static_cast<void*>(&value), &word, sizeof value);
    return value;
}

template <class Result, class... Parameters, class... Leading>
cudaError_t invoke(Result (*function)(Parameters...), Arguments words, Leading... leading) {
    return [&]<size_t... index>(std::index_sequence<index...>) {
        using Types = std::tuple<Parameters...>;
        const auto call = [&] {
            return function(leading...,
                            from_word<std::tuple_element_t<sizeof...(Leading) + index, Types>>(words[index])...);
        };
        if constexpr (std::is_void_v<Result>)
            return call(), cudaSuccess;
        else
            return call();
    }(std::make_index_sequence<sizeof...(Parameters) - sizeof...(Leading)>());
}

// For a function here that builds on one of the runtime API's, which has explained its own failure.
inline void check(cudaError_t status) { require(status == cudaSuccess, status); }

}  // namespace cudaemu::cuda

#define CUDA_ENTRY(symbol, needs, ...)                                                         \
    extern "C" CUresult symbol(CUDA_WORDS(Word)) {                                             \
        return run(Needs::needs, [](Arguments words) { return __VA_ARGS__; }, {CUDA_WORDS()}); \
    }

// `symbol` is implemented by a function or a lambda.
#define CUDA_CALL(symbol, needs, ...) CUDA_ENTRY(symbol, needs, invoke(+__VA_ARGS__, words))

// The same for `symbol` and its per-thread twin. The function's first parameter is their DefaultStream.
#define CUDA_STREAM_CALL(symbol, twin, needs, ...)                               \
    CUDA_ENTRY(symbol, needs, invoke(+__VA_ARGS__, words, DefaultStream{false})) \
    CUDA_ENTRY(symbol##twin, needs, invoke(+__VA_ARGS__, words, DefaultStream{true}))

// `symbol` is a call of the runtime API under another name.
#define CUDA_SAME(symbol, needs, runtime_call)                                                           \
    cudaError_t runtime_##symbol(Word, Word, Word, Word, Word, Word, Word, Word) __asm__(#runtime_call); \
    CUDA_ENTRY(symbol, needs, invoke(runtime_##symbol, words))

#define CUDA_SAME_STREAM(symbol, needs, runtime_call) \
    CUDA_SAME(symbol, needs, runtime_call)            \
    CUDA_SAME(symbol##_ptsz, needs, runtime_call##_ptsz)
