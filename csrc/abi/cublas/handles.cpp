// Handles, their settings, and copies between host and device.
#include "abi/cublas/api.h"
#include "runtime/context.h"
#include "runtime/copy.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

namespace cudaemu::blas {
namespace {

template <class T>
Status set(const char* function, void* handle, T Handle::* setting, T value, bool valid = true) {
    return guard(function, [&] {
        const auto found = find_handle(handle);
        expect(valid, "the value is out of range");
        (*found).*setting = value;
    });
}

template <class T>
Status get(const char* function, void* handle, T Handle::* setting, T* value) {
    return guard(function, [&] { output(value) = (*find_handle(handle)).*setting; });
}

struct Transfer {
    int64_t rows, columns, size;
    Pointer from;
    int64_t from_leading;
    Pointer to;
    int64_t to_leading;
};

Status transfer(const char* function, const Transfer& t, void* stream, Mode mode) {
    const auto body = [&] {
        expect(t.rows >= 0 && t.columns >= 0, "a size is negative");
        expect(t.size > 0 && t.from_leading > 0 && t.to_leading > 0, "elemSize and the strides must be positive");
        const auto place = [&](Pointer at, int64_t leading) {
            return Place{address_of(at), uint64_t(leading * t.size)};
        };
        const Place to = place(t.to, t.to_leading), from = place(t.from, t.from_leading);
        const auto queue = find_stream(stream);
        if (t.from_leading == t.rows && t.to_leading == t.rows)
            copy(*queue, to.address, from.address, t.rows * t.size * t.columns, Direction::inferred, mode);
        else
            copy(*queue, rectangle_copy(to, from, t.rows * t.size, t.columns, Direction::inferred), mode);
    };
    return guard(function, body, Status::mapping_error);
}

}  // namespace

extern "C" {

Status cublasCreate_v2(void** handle) {
    const auto body = [&] {
        working_context();
        void*& created = output(handle);
        created = publish(std::make_shared<Handle>());
    };
    return guard(__func__, body, Status::not_initialized);
}

Status cublasDestroy_v2(void* handle) {
    return guard(__func__, [&] { withdraw(*find_handle(handle)); });
}

Status cublasSetStream_v2(void* handle, void* stream) { return set(__func__, handle, &Handle::stream, stream); }
Status cublasGetStream_v2(void* handle, void** stream) { return get(__func__, handle, &Handle::stream, stream); }

Status cublasSetPointerMode_v2(void* handle, int mode) {
    return set(__func__, handle, &Handle::pointer_mode, mode, mode == 0 || mode == 1);
}
Status cublasGetPointerMode_v2(void* handle, int* mode) { return get(__func__, handle, &Handle::pointer_mode, mode); }

// The next three settings only allow a GPU to take short cuts.
Status cublasSetMathMode(void* handle, int mode) {
    return set(__func__, handle, &Handle::math_mode, mode, mode >= 0 && mode < 32);
}
Status cublasGetMathMode(void* handle, int* mode) { return get(__func__, handle, &Handle::math_mode, mode); }

Status cublasSetAtomicsMode(void* handle, int mode) {
    return set(__func__, handle, &Handle::atomics_mode, mode, mode == 0 || mode == 1);
}
Status cublasGetAtomicsMode(void* handle, int* mode) { return get(__func__, handle, &Handle::atomics_mode, mode); }

Status cublasSetSmCountTarget(void* handle, int count) {
    return set(__func__, handle, &Handle::multiprocessors, count, count >= 0);
}
Status cublasGetSmCountTarget(void* handle, int* count) {
    return get(__func__, handle, &Handle::multiprocessors, count);
}

Status cublasSetWorkspace_v2(void* handle, void* workspace, size_t) {
    return guard(__func__, [&] {
        find_handle(handle);
        expect(address_of(workspace) % 256 == 0, "the workspace is not aligned to 256 bytes");
    });
}

Status cublasGetVersion_v2(void*, int* version) {
    return guard(__func__, [&] { output(version) = kVersion; });
}
Status cublasGetProperty(int property, int* value) {
    return guard(__func__, [&] { output(value) = version_part(property); });
}
size_t cublasGetCudartVersion() { return kRuntimeVersion; }
const char* cublasGetStatusName(Status status) { return status_name(status); }
const char* cublasGetStatusString(Status status) { return status_text(status); }

#define CUBLAS_TRANSFERS(verb, Int, suffix)                                                                           \
    Status cublas##verb##Vector##suffix(Int n, Int size, Pointer x, Int incx, void* y, Int incy) {                    \
        return transfer(__func__, {1, n, size, x, incx, y, incy}, nullptr, Mode::synchronous);                        \
    }                                                                                                                 \
    Status cublas##verb##VectorAsync##suffix(Int n, Int size, Pointer x, Int incx, void* y, Int incy, void* stream) { \
        return transfer(__func__, {1, n, size, x, incx, y, incy}, stream, Mode::asynchronous);                        \
    }                                                                                                                 \
    Status cublas##verb##Matrix##suffix(Int m, Int n, Int size, Pointer a, Int lda, void* b, Int ldb) {               \
        return transfer(__func__, {m, n, size, a, lda, b, ldb}, nullptr, Mode::synchronous);                          \
    }                                                                                                                 \
    Status cublas##verb##MatrixAsync##suffix(Int m, Int n, Int size, Pointer a, Int lda, void* b, Int ldb,            \
                                             void* stream) {                                                          \
        return transfer(__func__, {m, n, size, a, lda, b, ldb}, stream, Mode::asynchronous);                          \
    }

CUBLAS_TRANSFERS(Set, int, )
CUBLAS_TRANSFERS(Get, int, )
CUBLAS_TRANSFERS(Set, int64_t, _64)
CUBLAS_TRANSFERS(Get, int64_t, _64)

}  // extern "C"
}  // namespace cudaemu::blas
