// How a program, or a library in it, finds the driver and its functions.
#include <dlfcn.h>

#include <atomic>

#include "abi/cuda/api.h"
#include "abi/cuda/entry_points.h"

namespace cudaemu::cuda {
namespace {

constexpr uint64_t kPerThreadStream = 2;

// The code that last looked a function up by name.
std::atomic<const void*> last_seeker = nullptr;

void get_function(const char* name, void** function, int version, uint64_t flags, EntryPointSearch::Result* result) {
    require(name && function && version <= kDriverVersion && flags <= kPerThreadStream);
    const EntryPointSearch search = find_entry_point(name, version, flags == kPerThreadStream);
    *function = search.function;
    if (result) *result = search.result;
}

Dl_info library_at(const void* code) {
    Dl_info library = {};
    dladdr(code, &library);
    return library;
}

}  // namespace

CUDA_CALL(cuInit, nothing, [](unsigned flags) { require(flags == 0), initialise_driver(); })
CUDA_CALL(cuDriverGetVersion, nothing, [](int* version) { deref(version) = kDriverVersion; })

CUDA_CALL(cuGetProcAddress, nothing, [](const char* name, void** function, int version, uint64_t flags) {
    get_function(name, function, version, flags, nullptr);
    require(*function != nullptr, cudaErrorSymbolNotFound);
})

extern "C" CUresult cuGetProcAddress_v2(Word name, Word function, Word version, Word flags, Word result) {
    last_seeker = __builtin_return_address(0);
    const auto body = [](Arguments words) { return invoke(get_function, words); };
    return run(Needs::nothing, body, {name, function, version, flags, result});
}

// These tables are private to NVIDIA. Its compilers probe for them, and carry on without. Its runtime, which first
// looks every function up by name, cannot.
extern "C" CUresult cuGetExportTable(const void** table, const void*) {
    if (table) *table = nullptr;
    const Dl_info caller = library_at(__builtin_return_address(0));
    if (caller.dli_fbase && caller.dli_fbase == library_at(last_seeker).dli_fbase)
        explain(std::string(caller.dli_fname) +
                " has NVIDIA's own CUDA runtime inside, which works only on NVIDIA's driver. Rebuild it with `cudaemu "
                "nvcc` or nvcc -cudart shared. In Python, CuPy, Warp, PyTorch and cuda.bindings.runtime are built that "
                "way; Numba, Triton, cuda.core and cuda.bindings.driver work.");
    return cudaErrorNotSupported;
}

}  // namespace cudaemu::cuda
