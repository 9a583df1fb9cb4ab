// Routines on vectors.
#include "abi/cublas/api.h"

namespace cudaemu::blas {
namespace {

using enum Access;

void axpy(const Call& call, int n, Pointer alpha, Pointer x, int incx, Pointer y, int incy) {
    call.forward(n, call.scalar("alpha", alpha), call.vector("x", read, x, n, incx),
                 call.vector("y", update, y, n, incy));
}

void copy(const Call& call, int n, Pointer x, int incx, Pointer y, int incy) {
    call.forward(n, call.vector("x", read, x, n, incx), call.vector("y", write, y, n, incy));
}

void swap(const Call& call, int n, Pointer x, int incx, Pointer y, int incy) {
    call.forward(n, call.vector("x", update, x, n, incx), call.vector("y", update, y, n, incy));
}

void rot(const Call& call, int n, Pointer x, int incx, Pointer y, int incy, Pointer c, Pointer s) {
    call.forward(n, call.vector("x", update, x, n, incx), call.vector("y", update, y, n, incy),
                 call.scalar("c", c, real_part(call.type)), call.scalar("s", s, real_part(call.type)));
}

// Routines on one vector take it to be empty unless its increment is positive.
Operand lone_vector(const Call& call, Access access, Pointer x, int n, int incx) {
    return call.vector("x", access, x, incx > 0 ? n : 0, incx);
}

template <bool real_alpha>
void scal(const Call& call, int n, Pointer alpha, Pointer x, int incx) {
    const Operand values = lone_vector(call, update, x, n, incx);
    call.forward(values.columns, call.scalar("alpha", alpha, real_alpha ? real_part(call.type) : call.type), values);
}

// Calls a BLAS function whose result is of that type.
template <class... Arguments>
Number evaluate(Type type, void* function, const Arguments&... arguments) {
    switch (type) {
        case Type::f32:
            return fortran<float>(function, arguments...);
        case Type::f64:
            return fortran<double>(function, arguments...);
        case Type::c32:
            return fortran<std::complex<float>>(function, arguments...);
        case Type::c64:
            return fortran<std::complex<double>>(function, arguments...);
        default:
            return fortran<int>(function, arguments...);
    }
}

void dot(const Call& call, int n, Pointer x, int incx, Pointer y, int incy, void* result) {
    const Operand left = call.vector("x", read, x, n, incx), right = call.vector("y", read, y, n, incy);
    call.deliver(result, call.type, [=, function = call.routine()](const Memory& memory) {
        return evaluate(left.type, function, n, memory(left), memory(right));
    });
}

void reduce(const Call& call, const Operand& values, void* result, Type type) {
    call.deliver(result, type, [=, function = call.routine()](const Memory& memory) {
        return evaluate(type, function, values.columns, memory(values));
    });
}

void norm(const Call& call, int n, Pointer x, int incx, void* result) {
    reduce(call, lone_vector(call, read, x, n, incx), result, real_part(call.type));
}

void position(const Call& call, int n, Pointer x, int incx, void* result) {
    reduce(call, lone_vector(call, read, x, n, incx), result, call.wide ? Type::i64 : Type::i32);
}

}  // namespace

CUBLAS_ALL(axpy_v2, axpy)
CUBLAS_ALL(copy_v2, copy)
CUBLAS_ALL(swap_v2, swap)
CUBLAS_ALL(scal_v2, scal<false>)
CUBLAS_ROUTINE(Csscal_v2, c32, scal<true>)
CUBLAS_ROUTINE(Zdscal_v2, c64, scal<true>)
CUBLAS_REAL(rot_v2, rot)
CUBLAS_ROUTINE(Csrot_v2, c32, rot)
CUBLAS_ROUTINE(Zdrot_v2, c64, rot)
CUBLAS_REAL(dot_v2, dot)
CUBLAS_COMPLEX(dotu_v2, dot)
CUBLAS_COMPLEX(dotc_v2, dot)
CUBLAS_REAL(nrm2_v2, norm)
CUBLAS_ROUTINE(Scnrm2_v2, c32, norm)
CUBLAS_ROUTINE(Dznrm2_v2, c64, norm)
CUBLAS_REAL(asum_v2, norm)
CUBLAS_ROUTINE(Scasum_v2, c32, norm)
CUBLAS_ROUTINE(Dzasum_v2, c64, norm)
CUBLAS_ROUTINE(Isamax_v2, f32, position)
CUBLAS_ROUTINE(Idamax_v2, f64, position)
CUBLAS_ROUTINE(Icamax_v2, c32, position)
CUBLAS_ROUTINE(Izamax_v2, c64, position)
CUBLAS_ROUTINE(Isamin_v2, f32, position)
CUBLAS_ROUTINE(Idamin_v2, f64, position)
CUBLAS_ROUTINE(Icamin_v2, c32, position)
CUBLAS_ROUTINE(Izamin_v2, c64, position)

}  // namespace cudaemu::blas
