#include "blas/status.h"

#include <new>

namespace cudaemu::blas {
namespace {

struct Description {
    Status status;
    const char *name, *text;
};

constexpr Description kDescriptions[] = {
    {Status::success, "CUBLAS_STATUS_SUCCESS", "success"},
    {Status::not_initialized, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {Status::alloc_failed, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {Status::invalid_value, "CUBLAS_STATUS_INVALID_VALUE",
     "an unsupported value or parameter was passed to the function"},
    {Status::arch_mismatch, "CUBLAS_STATUS_ARCH_MISMATCH",
     "the function requires an architectural feature absent from the device"},
    {Status::mapping_error, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {Status::execution_failed, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {Status::internal_error, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {Status::not_supported, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
    {Status::license_error, "CUBLAS_STATUS_LICENSE_ERROR", "the functionality requires some license"},
};

Description describe(Status status) {
    for (const Description& description : kDescriptions)
        if (description.status == status) return description;
    return {status, "<unknown>", "<unknown>"};
}

}  // namespace

const char* status_name(Status status) { return describe(status).name; }
const char* status_text(Status status) { return describe(status).text; }

Status report_failure(const char* function, Status otherwise) noexcept {
    try {
        throw;
    } catch (const Refusal& refusal) {
        explain(function + (": " + refusal.reason));
        return refusal.status;
    } catch (const Unsupported&) {
        report_current_exception();
        return Status::not_supported;
    } catch (const std::bad_alloc&) {
        return Status::alloc_failed;
    } catch (...) {
        report_current_exception();
        return otherwise;
    }
}

int version_part(int property) {
    constexpr int kParts[] = {kVersion / 10000, kVersion / 100 % 100, kVersion % 100};
    expect(property >= 0 && property < 3, "no such property");
    return kParts[property];
}

}  // namespace cudaemu::blas
