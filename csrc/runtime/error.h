// Status codes, and the exception that carries one through the core.
#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace cudaemu {

// Wherever the driver API has the same error, its CUresult has the same number.
enum cudaError_t : int {
#define CUDAEMU_ERROR(name, code, message) name = code,
#include "runtime/errors.def"
#undef CUDAEMU_ERROR
};

struct ErrorInfo {
    cudaError_t code;
    const char* name;
    const char* message;
};

std::span<const ErrorInfo> all_errors();
const ErrorInfo& error_info(cudaError_t code);

// The GPU's status, and what a GPU would not say: the cause and the fix. The explanation may be empty.
class Error : public std::exception {
  public:
    explicit Error(cudaError_t code, std::string explanation = {})
        : code_(code), explanation_(std::move(explanation)) {}

    cudaError_t code() const { return code_; }
    const std::string& explanation() const { return explanation_; }
    const char* what() const noexcept override;

  private:
    cudaError_t code_;
    std::string explanation_;
};

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue, const char* explanation = "") {
    if (!condition) [[unlikely]]
        throw Error(code, explanation);
}

// What a caller's pointer points to. Null is cudaErrorInvalidValue.
template <class T>
T& deref(T* pointer) {
    require(pointer != nullptr);
    return *pointer;
}

// A caller's array. It may be null only if it is empty.
template <class T>
std::span<T> array_of(T* first, size_t count) {
    require(first != nullptr || count == 0);
    return {first, count};
}

// A C program that meets one cannot exit with 0, even if it ignores the status.
class Failure : public Error {
  public:
    using Error::Error;
};

// Something that a GPU does and cudaemu does not.
class Unsupported : public Failure {
  public:
    explicit Unsupported(std::string_view what, cudaError_t code = cudaErrorNotSupported)
        : Failure(code, "unsupported: " + std::string(what)) {}
};

// Writes "cudaemu: `text`" to stderr, unless the same text was written before.
void explain(std::string_view text);

// For the C entry points, inside a catch block: explains the exception and gives its status.
cudaError_t report_current_exception() noexcept;

// Turns an exit status of 0 into 1.
void fail_at_exit();

std::string hex(uint64_t value);
std::string byte_count(uint64_t count);

}  // namespace cudaemu
