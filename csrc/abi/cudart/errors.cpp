// Each host thread's last error.
#include <utility>

#include "abi/cudart/api.h"

namespace cudaemu::cudart {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

}  // namespace

cudaError_t record_current_exception() noexcept {
    const cudaError_t status = report_current_exception();
    if (status != cudaErrorNotReady) last_error = status;
    return status;
}

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t error) { return error_info(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return error_info(error).message; }

}  // extern "C"
}  // namespace cudaemu::cudart
