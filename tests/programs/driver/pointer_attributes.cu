// What the driver tells of each kind of memory.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>
#include <initializer_list>
#include <utility>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

void describe(const char *kind, CUdeviceptr base, CUcontext context) {
    printf("%s\n", kind);
    CUdeviceptr address = base + 8;
    for (int attribute : {1, 2, 3, 4, 6, 8, 9, 11, 12, 13, 16, 17, 99}) {
        unsigned long long alone = 0, listed = 0;
        void *slot = &listed;
        CUpointer_attribute which = CUpointer_attribute(attribute);
        int first = cuPointerGetAttribute(&alone, which, address), second = cuPointerGetAttributes(1, &which, &slot, address);
        printf("  %d:", attribute);
        for (auto [status, value] : {std::pair{first, alone}, {second, listed}}) {
            if (value == (unsigned long long)context) printf(" %d context", status);
            else if (value - base < 100) printf(" %d base+%llu", status, value - base);
            else printf(" %d %llx", status, value);
        }
        printf("\n");
    }
}

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    static char ordinary[4096];
    CUdeviceptr device, managed, base;
    void *pinned;
    size_t size = 0;
    unsigned flags = 0;
    cuMemAlloc(&device, 1000);
    show("no managed bytes", cuMemAllocManaged(&managed, 0, CU_MEM_ATTACH_GLOBAL));
    cuMemAllocManaged(&managed, 1000, CU_MEM_ATTACH_GLOBAL);
    cuMemHostAlloc(&pinned, 1000, CU_MEMHOSTALLOC_PORTABLE);
    describe("device", device, context);
    describe("managed", managed, context);
    describe("pinned", CUdeviceptr(pinned), context);
    describe("ordinary", CUdeviceptr(ordinary), context);
    show("range of pinned memory", cuMemGetAddressRange(&base, &size, CUdeviceptr(pinned) + 8));
    show("its flags", cuMemHostGetFlags(&flags, pinned));
    printf("%zu bytes, flags %u\n", size, flags);
    flags = 1;
    show("set SYNC_MEMOPS", cuPointerSetAttribute(&flags, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
    show("copy to pinned memory as if it were the device's", cuMemcpyHtoD(CUdeviceptr(pinned), ordinary, 8));
    show("copy to ordinary memory as if it were the device's", cuMemcpyHtoD(CUdeviceptr(ordinary), pinned, 8));
}
