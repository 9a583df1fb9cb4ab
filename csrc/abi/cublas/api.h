// What libcublas's routines share. Each is written once, for every element type and both widths of integer.
#pragma once

#include <cstdarg>
#include <memory>
#include <string>

#include "blas/openblas.h"
#include "blas/operands.h"
#include "blas/status.h"
#include "runtime/handle.h"

namespace cudaemu::blas {

// Numbered as cublasFillMode_t, cublasDiagType_t and cublasSideMode_t are.
enum class Triangle : int { lower, upper };
enum class Diagonal : int { stored, unit };
enum class Side : int { left, right };

// As BLAS spells them. These refuse any other value.
char letter(Triangle triangle);
char letter(Diagonal diagonal);
char letter(Side side);

using Pointer = const void*;
using Stride = long long;

struct Handle : Object {
    void* stream = nullptr;
    int pointer_mode = 0, math_mode = 0, atomics_mode = 0, multiprocessors = 0;
};

std::shared_ptr<Handle> find_handle(const void* handle);

// An entry point.
struct Entry {
    const char* name;
    Type type;
    bool wide;  // Its sizes are 64 bits.
};

// One call of a routine. Its operands have the entry point's type.
class Call : public Entry {
  public:
    Call(const Entry& entry, const void* handle) : Entry(entry), handle_(find_handle(handle)) {}

    // cublasScnrm2_v2 is BLAS's scnrm2, and cublasStrsmBatched its strsm.
    void* routine() const;

    Scalar scalar(const char* name, Pointer pointer) const { return scalar(name, pointer, type); }
    Scalar scalar(const char* name, Pointer pointer, Type of) const;
    Operand vector(const char* name, Access access, Batch batch, int length, int increment) const;
    Operand matrix(const char* name, Access access, Batch batch, int rows, int columns, int leading,
                   Operation operation = Operation::none) const;

    void queue(int members, Routine body) const;

    // Queues BLAS's routine of the same name. Operands and scalars among the arguments are looked up when it runs.
    template <class... Arguments>
    void forward_batch(int members, Arguments... arguments) const {
        queue(members,
              [=, function = routine()](const Memory& memory) { fortran(function, resolve(memory, arguments)...); });
    }
    template <class... Arguments>
    void forward(Arguments... arguments) const {
        forward_batch(1, arguments...);
    }

    // Stores what `compute` gives. A result on the host is waited for.
    void deliver(void* result, Type of, std::function<Number(const Memory&)> compute) const;

  private:
    static View resolve(const Memory& memory, const Operand& operand) { return memory(operand); }
    static Packed resolve(const Memory& memory, const Scalar& scalar) { return {scalar.operand.type, memory(scalar)}; }
    static int resolve(const Memory&, int size) { return size; }
    static char resolve(const Memory&, char option) { return option; }

    std::shared_ptr<Handle> handle_;
};

template <class T>
T next_argument(va_list* arguments, bool wide) {
    if constexpr (std::is_same_v<T, int>)
        return wide ? narrow(va_arg(*arguments, int64_t)) : va_arg(*arguments, int);
    else if constexpr (std::is_enum_v<T>)
        return static_cast<T>(va_arg(*arguments, int));
    else
        return va_arg(*arguments, T);
}

template <class... Parameters>
Status enter(const Entry& entry, void (*routine)(const Call&, Parameters...), void* handle, va_list* arguments) {
    return guard(entry.name, [&] {
        // Braces read the arguments from left to right.
        std::apply(routine, std::tuple<Call, Parameters...>{Call(entry, handle),
                                                            next_argument<Parameters>(arguments, entry.wide)...});
    });
}

}  // namespace cudaemu::blas

// Every argument is an integer or a pointer, and Linux's ABIs pass those to a variadic function as to any other.
// So the parameters of `routine` alone say what the entry point takes.
#define CUBLAS_ENTRY(name, type, wide, routine)                                              \
    extern "C" Status name(void* handle, ...) {                                              \
        va_list arguments;                                                                   \
        va_start(arguments, handle);                                                         \
        const Status status = enter({#name, Type::type, wide}, routine, handle, &arguments); \
        va_end(arguments);                                                                   \
        return status;                                                                       \
    }

// An entry point and its twin with 64-bit sizes.
#define CUBLAS_ROUTINE(name, type, routine) \
    CUBLAS_ENTRY(cublas##name, type, false, routine) CUBLAS_ENTRY(cublas##name##_64, type, true, routine)
#define CUBLAS_REAL(name, routine) CUBLAS_ROUTINE(S##name, f32, routine) CUBLAS_ROUTINE(D##name, f64, routine)
#define CUBLAS_COMPLEX(name, routine) CUBLAS_ROUTINE(C##name, c32, routine) CUBLAS_ROUTINE(Z##name, c64, routine)
#define CUBLAS_ALL(name, routine) CUBLAS_REAL(name, routine) CUBLAS_COMPLEX(name, routine)
