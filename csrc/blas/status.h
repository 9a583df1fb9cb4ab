// cuBLAS's status codes, and how an entry point of either library comes by one.
#pragma once

#include <string>

#include "runtime/error.h"

namespace cudaemu::blas {

// Numbered as cublasStatus_t is.
enum class Status : int {
    success,
    not_initialized,
    alloc_failed = 3,
    invalid_value = 7,
    arch_mismatch,
    mapping_error = 11,
    execution_failed = 13,
    internal_error,
    not_supported,
    license_error,
};

const char* status_name(Status status);
const char* status_text(Status status);

// A call that cuBLAS itself refuses.
struct Refusal {
    Status status;
    std::string reason;
};

inline void expect(bool condition, const char* otherwise) {
    if (!condition) throw Refusal{Status::invalid_value, otherwise};
}

template <class T>
T& output(T* pointer) {
    expect(pointer != nullptr, "a pointer argument is null");
    return *pointer;
}

// Inside a catch block: explains the exception and gives its status. An Error of the runtime's gives `otherwise`.
Status report_failure(const char* function, Status otherwise) noexcept;

template <class Body>
Status guard(const char* function, Body&& body, Status otherwise = Status::execution_failed) noexcept {
    try {
        body();
        return Status::success;
    } catch (...) {
        return report_failure(function, otherwise);
    }
}

// The version that both libraries report, and its parts by libraryPropertyType.
constexpr int kVersion = 130101, kRuntimeVersion = 13000;
int version_part(int property);

}  // namespace cudaemu::blas

// Defines an entry point that cudaemu lacks, so that no program dies in the loader. It says its name.
#define CUBLAS_UNIMPLEMENTED(name)                                                   \
    extern "C" Status name() {                                                       \
        return guard(#name, [] { throw Unsupported(#name " is not implemented"); }); \
    }
