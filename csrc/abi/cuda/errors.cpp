// Results, and what every entry point does around its body.
#include <algorithm>

#include "abi/cuda/api.h"

namespace cudaemu::cuda {
namespace {

struct DriverError {
    CUresult code;
    const char *name, *message;
};

constexpr DriverError kErrors[] = {
#define DRIVER_ERROR(code, name, message) {code, name, message},
#include "abi/cuda/errors.def"
#undef DRIVER_ERROR
};

const DriverError* find_error(CUresult code) {
    const auto found = std::ranges::find(kErrors, code, &DriverError::code);
    return found == std::end(kErrors) ? nullptr : found;
}

// The two APIs number their errors alike, but the runtime tells more kinds of bad argument apart.
CUresult to_result(cudaError_t status) {
    if (status == cudaErrorInvalidDeviceFunction) return cudaErrorInvalidResourceHandle;
    return find_error(status) ? status : cudaErrorInvalidValue;
}

// Lends a context to a thread that has none, for the length of a call.
class LentContext {
  public:
    explicit LentContext(bool wanted) : lent_(wanted && !bound_context()) {
        if (lent_) bind_context(&primary_context(0));
    }
    ~LentContext() {
        if (lent_) bind_context(nullptr);
    }

  private:
    const bool lent_;
};

template <const char* DriverError::* text>
void describe_error(CUresult code, const char** result) {
    const DriverError* error = find_error(code);
    deref(result) = error ? error->*text : nullptr;
    require(error != nullptr);
}

}  // namespace

CUresult run(Needs needs, cudaError_t (*body)(Arguments), Arguments arguments) noexcept {
    try {
        if (needs >= Needs::driver) require_driver();
        if (needs == Needs::context) driver_context();
        const LentContext context(needs == Needs::any_context);
        return to_result(body(arguments));
    } catch (...) {
        return to_result(report_current_exception());
    }
}

CUDA_CALL(cuGetErrorName, nothing, describe_error<&DriverError::name>)
CUDA_CALL(cuGetErrorString, nothing, describe_error<&DriverError::message>)

}  // namespace cudaemu::cuda
