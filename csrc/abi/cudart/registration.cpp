// What the code that nvcc generates calls, to tell the runtime of its kernels and variables.

#include "abi/cudart/api.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {

// The compiler's own code dereferences nothing here, so the handle is the Binary itself.
extern "C" Binary* __cudaRegisterFatBinary(const void* wrapper) { return &register_binary(wrapper); }

extern "C" void __cudaRegisterFatBinaryEnd(Binary*) {}

extern "C" void __cudaUnregisterFatBinary(Binary* binary) { unregister_binary(*binary); }

extern "C" void __cudaRegisterFunction(Binary* binary, const void* host_stub, char*, const char* name, int, void*,
                                       void*, void*, void*, int*) {
    register_kernel(*binary, host_stub, name);
}

extern "C" void __cudaRegisterVar(Binary* binary, void* host_symbol, char*, const char* name, int, size_t, int, int) {
    register_variable(*binary, host_symbol, name);
}

extern "C" void __cudaRegisterManagedVar(Binary* binary, void** host_pointer, char*, const char* name, int, size_t, int,
                                         int) {
    register_managed_variable(*binary, host_pointer, name);
}

// Host code calls this before it touches a __managed__ variable.
extern "C" char __cudaInitModule(Binary* binary) {
    return guard([&] { bind_managed_variables(*binary); }) == cudaSuccess;
}

// A stub launches whatever this gives it and ignores the status, so it is the launch that loads the code.
extern "C" cudaError_t __cudaGetKernel(const void** kernel, const void* host_stub) {
    return guard([&] { deref(kernel) = host_stub; });
}

extern "C" cudaError_t cudaGetKernel(void** kernel, const void* host_stub) {
    return guard([&] { deref(kernel) = find_function(host_stub)->handle(); });
}

extern "C" cudaError_t cudaGetFuncBySymbol(void** function, const void* host_stub) {
    return guard([&] {
        working_context();
        deref(function) = find_function(host_stub)->handle();
    });
}

}  // namespace cudaemu::cudart
