// Calls into OpenBLAS. Its Fortran interface takes every argument by address, so one caller serves all four types.
#pragma once

#include <string_view>
#include <tuple>

#include "blas/operands.h"

namespace cudaemu::blas {

// Call this before queuing work: dlopen can deadlock on a worker. Throws Unsupported if it is not installed.
void load_openblas();

// `name` is BLAS's, such as "saxpy".
void* find_routine(std::string_view name);

// The routine's name for one of f32, f64, c32 and c64.
std::string typed_name(Type type, std::string_view routine);

// A scalar in the type that a routine takes.
struct Packed {
    Packed(Type type, Number value) { store(type, bytes, value); }

    alignas(Number) std::byte bytes[sizeof(Number)];
};

// An enum as the letter that stands for it.
inline char letter(Operation operation) { return "NTC"[static_cast<int>(operation)]; }

// A view is two arguments: its data, and its leading dimension or increment.
inline std::tuple<const void*, const void*> addresses(const View& view) { return {view.data, &view.leading}; }
inline std::tuple<const void*> addresses(const Packed& scalar) { return {scalar.bytes}; }
inline std::tuple<const void*> addresses(const int& size) { return {&size}; }
inline std::tuple<const void*> addresses(const char& option) { return {&option}; }
inline std::tuple<const void*> addresses(void* array) { return {array}; }

template <class Result = void, class... Arguments>
Result fortran(void* routine, const Arguments&... arguments) {
    const auto call = [&](auto... each) { return reinterpret_cast<Result (*)(decltype(each)...)>(routine)(each...); };
    return std::apply(call, std::tuple_cat(addresses(arguments)...));
}

}  // namespace cudaemu::blas
