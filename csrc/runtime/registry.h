// The device code that nvcc builds into a program, and the host addresses that stand for its kernels and variables.
#pragma once

#include <memory>

#include "runtime/module.h"

namespace cudaemu {

// One fatbin. It becomes a Module when one of its kernels or variables is first used.
class Binary;

Binary& register_binary(const void* wrapper);
void register_kernel(Binary& binary, const void* host_stub, const char* name);
void register_variable(Binary& binary, const void* host_symbol, const char* name);
void register_managed_variable(Binary& binary, void** host_pointer, const char* name);
void unregister_binary(Binary& binary);

// Loads the binary, and points the host's __managed__ variables at their storage.
void bind_managed_variables(Binary& binary);

// From a kernel's host stub, or a handle. Null is cudaErrorInvalidDeviceFunction, and anything else unknown
// cudaErrorInvalidResourceHandle.
std::shared_ptr<Function> find_function(const void* stub_or_handle);

// The storage of a __device__, __constant__ or __managed__ variable. Throws cudaErrorInvalidSymbol.
engine::Region find_symbol(Context& context, const void* host_symbol);

// The device address of `size` bytes at `offset` in a symbol. Throws cudaErrorInvalidValue if they lie outside it.
uint64_t find_symbol_bytes(Context& context, const void* host_symbol, uint64_t offset, uint64_t size);

}  // namespace cudaemu
