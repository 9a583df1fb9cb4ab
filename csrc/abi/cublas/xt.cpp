// cuBLASXt's gemm. Its operands may be on the host, and it returns when it is done.
#include "abi/cublas/api.h"
#include "blas/gemm.h"
#include "runtime/context.h"
#include "runtime/stream.h"

namespace cudaemu::blas {
namespace {

struct XtHandle : Handle {
    bool has_devices = false;
    int block = 1024;
};

std::shared_ptr<XtHandle> find_xt(const void* handle) {
    auto found = std::dynamic_pointer_cast<XtHandle>(find_handle(handle));
    if (!found) throw Refusal{Status::not_initialized, "the handle is not from cublasXtCreate"};
    return found;
}

Status gemm(const char* function, Type type, void* handle, Operation transa, Operation transb, int64_t m, int64_t n,
            int64_t k, Pointer alpha, Pointer a, int64_t lda, Pointer b, int64_t ldb, Pointer beta, Pointer c,
            int64_t ldc) {
    return guard(function, [&] {
        if (!find_xt(handle)->has_devices) throw Refusal{Status::not_initialized, "call cublasXtDeviceSelect first"};
        const auto operand = [&](const char* name, Access access, Pointer pointer, int64_t rows, int64_t columns,
                                 int64_t leading, Operation operation = Operation::none) {
            Operand made =
                matrix(name, access, type, pointer, narrow(rows), narrow(columns), narrow(leading), operation);
            made.may_be_on_host = true;
            return made;
        };
        const Gemm product{transa,
                           transb,
                           {"alpha", type, alpha, false},
                           {"beta", type, beta, false},
                           operand("A", Access::read, a, m, k, lda, transa),
                           operand("B", Access::read, b, k, n, ldb, transb),
                           operand("C", Access::read, c, m, n, ldc),
                           operand("C", Access::write, c, m, n, ldc)};
        const auto stream = find_stream(nullptr);
        stream->run(make_routine(stream->context(), function, 1, product));
    });
}

}  // namespace

extern "C" {

Status cublasXtCreate(void** handle) {
    return guard(__func__, [&] {
        void*& created = output(handle);
        created = publish(std::make_shared<XtHandle>());
    });
}

Status cublasXtDestroy(void* handle) {
    return guard(__func__, [&] { withdraw(*find_xt(handle)); });
}

Status cublasXtDeviceSelect(void* handle, int count, const int* devices) {
    const auto body = [&] {
        const auto found = find_xt(handle);
        expect(count > 0, "no device is named");
        for (const int device : array_of(devices, count)) check_device(device);
        found->has_devices = true;
    };
    return guard(__func__, body, Status::invalid_value);
}

Status cublasXtSetBlockDim(void* handle, int block) {
    return guard(__func__, [&] {
        expect(block > 0, "the block dimension must be positive");
        find_xt(handle)->block = block;
    });
}

Status cublasXtGetBlockDim(void* handle, int* block) {
    return guard(__func__, [&] { output(block) = find_xt(handle)->block; });
}

#define CUBLAS_XT_GEMM(name, type)                                                                             \
    Status name(void* handle, Operation transa, Operation transb, size_t m, size_t n, size_t k, Pointer alpha, \
                Pointer a, size_t lda, Pointer b, size_t ldb, Pointer beta, void* c, size_t ldc) {             \
        return gemm(#name, Type::type, handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);  \
    }

CUBLAS_XT_GEMM(cublasXtSgemm, f32)
CUBLAS_XT_GEMM(cublasXtDgemm, f64)
CUBLAS_XT_GEMM(cublasXtCgemm, c32)
CUBLAS_XT_GEMM(cublasXtZgemm, c64)

}  // extern "C"
}  // namespace cudaemu::blas
