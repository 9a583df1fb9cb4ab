// Code that a program loads at run time, and the driver's functions by name.
#include <dlfcn.h>

#include "abi/cudart/api.h"
#include "runtime/compiler_link.h"
#include "runtime/jit.h"

namespace cudaemu::cudart {
namespace {

constexpr int kVersion = 13000;
constexpr unsigned long long kPerThreadStream = 2;

void describe(const engine::Region& variable, void** address, size_t* size) {
    require(address || size);
    if (address) *address = pointer_to(variable.address);
    if (size) *size = variable.size;
}

cudaError_t find_driver_function(DefaultStream stream_of, const char* name, void** function, unsigned version,
                                 unsigned long long flags, int* found) {
    return guard([&] {
        static void* const driver = dlopen((package_directory() + "/lib/libcuda.so.1").c_str(), RTLD_NOW);
        require(driver != nullptr, cudaErrorInsufficientDriver, "cannot load cudaemu's libcuda.so.1");
        current_context();
        using LookUp = cudaError_t (*)(const char*, void**, int, uint64_t, int*);
        const auto look_up = reinterpret_cast<LookUp>(dlsym(driver, "cuGetProcAddress_v2"));
        if (flags == 0 && stream_of.per_thread) flags = kPerThreadStream;
        require(look_up(name, function, version, flags, found) == cudaSuccess);
    });
}

}  // namespace

extern "C" {

// The library options only say what a GPU's driver may keep of the caller's memory. The image is always copied.
cudaError_t cudaLibraryLoadData(void** library, const void* code, const int* options, void** values, unsigned count) {
    return guard([&] {
        require(library != nullptr);
        *library = JitOptions(count, options, values).load(read_image(code))->publish_handles();
    });
}

cudaError_t cudaLibraryLoadFromFile(void** library, const char* path, const int* options, void** values,
                                    unsigned count) {
    return guard([&] {
        require(library != nullptr);
        *library = JitOptions(count, options, values).load(read_image_file(path))->publish_handles();
    });
}

cudaError_t cudaLibraryUnload(void* library) {
    return guard([&] { unload(*from_handle<Module>(library)); });
}

cudaError_t cudaLibraryGetKernel(void** kernel, void* library, const char* name) {
    return guard([&] { deref(kernel) = kernel_named(*from_handle<Module>(library), name)->handle(); });
}

cudaError_t cudaLibraryGetKernelCount(unsigned* count, void* library) {
    return guard([&] { deref(count) = from_handle<Module>(library)->kernels().size(); });
}

cudaError_t cudaLibraryEnumerateKernels(void** kernels, unsigned count, void* library) {
    return guard([&] {
        const auto all = from_handle<Module>(library)->kernels();
        const std::span<void*> handles = array_of(kernels, count);
        for (size_t i = 0; i < handles.size() && i < all.size(); i++) handles[i] = all[i]->handle();
    });
}

cudaError_t cudaLibraryGetGlobal(void** address, size_t* size, void* library, const char* name) {
    return guard([&] {
        const auto module = from_handle<Module>(library);
        describe(module->locate(working_context(), variable_named(*module, name)), address, size);
    });
}

cudaError_t cudaLibraryGetManaged(void** address, size_t* size, void* library, const char* name) {
    return guard([&] {
        const auto module = from_handle<Module>(library);
        const VariableInfo& variable = variable_named(*module, name);
        require(variable.managed, cudaErrorSymbolNotFound);
        describe(module->locate(working_context(), variable), address, size);
    });
}

}  // extern "C"

CUDART_STREAM_API(cudaGetDriverEntryPointByVersion, _ptsz,
                  (const char* name, void** function, unsigned version, unsigned long long flags, int* found),
                  (name, function, version, flags, found)) {
    return find_driver_function(stream_of, name, function, version, flags, found);
}

CUDART_STREAM_API(cudaGetDriverEntryPoint, _ptsz,
                  (const char* name, void** function, unsigned long long flags, int* found),
                  (name, function, flags, found)) {
    return find_driver_function(stream_of, name, function, kVersion, flags, found);
}

}  // namespace cudaemu::cudart
