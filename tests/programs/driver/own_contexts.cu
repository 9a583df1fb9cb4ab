// A context that a program creates has its own memory, modules and limits, which end with it.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

const char *ptx = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .global .align 4 .u32 counter = 1;
.visible .entry bump() { red.global.add.u32 [counter], 1; ret; })";

unsigned bumped(CUlibrary library) {
    CUkernel kernel;
    CUdeviceptr counter;
    unsigned value = 0;
    cuLibraryGetKernel(&kernel, library, "bump");
    cuLaunchKernel(CUfunction(kernel), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    cuLibraryGetGlobal(&counter, nullptr, library, "counter");
    cuMemcpyDtoH(&value, counter, sizeof value);
    return value;
}

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    CUlibrary library;
    cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    bumped(library);
    printf("in the primary context: %u\n", bumped(library));

    CUcontext own;
    CUmodule module, parent = nullptr;
    CUfunction function;
    CUdeviceptr memory;
    size_t stack = 0;
    unsigned count = 0;
    show("create with bad flags", cuCtxCreate(&own, nullptr, 3, 0));
    show("create", cuCtxCreate(&own, nullptr, 0, 0));
    printf("in the new one: %u\n", bumped(library));
    cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096);
    cuMemAlloc(&memory, 16);
    cuModuleLoadData(&module, ptx);
    cuModuleGetFunctionCount(&count, module);
    show("enumerate", cuModuleEnumerateFunctions(&function, count, module));
    cuFuncGetModule(&parent, function);
    printf("%u function, of that module: %d\n", count, parent == module);
    show("destroy", cuCtxDestroy(own));
    cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE);
    printf("back in the primary context: %u, stack %zu\n", bumped(library), stack);
    show("free the other's memory", cuMemFree(memory));

    cuMemAlloc(&memory, 16);
    show("set the primary context's flags", cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC));
    show("reset it", cuDevicePrimaryCtxReset(0));
    show("allocate", cuMemAlloc(&memory, 16));
    show("retain", cuDevicePrimaryCtxRetain(&context, 0));
    show("allocate", cuMemAlloc(&memory, 16));
    printf("after the reset: %u\n", bumped(library));
    show("clear the current context", cuCtxSetCurrent(nullptr));
    CUdevice device;
    CUstream stream;
    show("get its device", cuCtxGetDevice(&device));
    show("create a stream", cuStreamCreate(&stream, 0));
    show("synchronize", cuCtxSynchronize());
    show("load a module", cuModuleLoadData(&module, ptx));

    const char *text = "";
    show("the name of an unknown error", cuGetErrorName(CUresult(12345), &text));
    printf("null: %d\n", text == nullptr);
    cudaLibrary_t same;
    cudaKernel_t kernel;
    printf("cudaLibraryLoadData: %d\n", cudaLibraryLoadData(&same, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    printf("a missing kernel: %d\n", cudaLibraryGetKernel(&kernel, same, "missing"));
    printf("a kernel: %d\n", cudaLibraryGetKernel(&kernel, same, "bump"));
    printf("launch: %d\n", cudaLaunchKernel(kernel, 1, 5, nullptr));
    printf("through the driver: %u\n", bumped((CUlibrary)same));
    printf("unload: %d\n", cudaLibraryUnload(same));
}
