// Reserving addresses, mapping memory into them, and granting access.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

__global__ void count_up(unsigned *values) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    values[index] = index;
}

unsigned word_at(CUdeviceptr address) {
    unsigned value = 0;
    cuMemcpyDtoH(&value, address, sizeof value);
    return value;
}

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    size_t unit = 0;
    show("granularity", cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    printf("%zu bytes\n", unit);

    CUdeviceptr range;
    CUmemGenericAllocationHandle first, second, retained = 0;
    show("reserve an odd size", cuMemAddressReserve(&range, 1000, 0, 0, 0));
    show("reserve", cuMemAddressReserve(&range, 4 * unit, 0, 0, 0));
    printf("aligned: %d\n", range % unit == 0);
    show("create an odd size", cuMemCreate(&first, 4096, &properties, 0));
    show("create too much", cuMemCreate(&first, size_t(1) << 44, &properties, 0));
    show("create", cuMemCreate(&first, unit, &properties, 0));
    show("create", cuMemCreate(&second, unit, &properties, 0));
    show("map more than there is", cuMemMap(range, 2 * unit, 0, first, 0));
    show("map", cuMemMap(range, unit, 0, first, 0));
    show("map over it", cuMemMap(range, unit, 0, second, 0));
    show("map next to it", cuMemMap(range + unit, unit, 0, second, 0));
    show("map the first again", cuMemMap(range + 3 * unit, unit, 0, first, 0));

    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    unsigned long long flags = 9;
    show("get access", cuMemGetAccess(&flags, &access.location, range));
    printf("flags %llu\n", flags);
    show("grant across a hole", cuMemSetAccess(range, 4 * unit, &access, 1));
    show("grant", cuMemSetAccess(range, 2 * unit, &access, 1));
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READ;
    show("grant reading", cuMemSetAccess(range + 3 * unit, unit, &access, 1));
    cuMemGetAccess(&flags, &access.location, range + 3 * unit);
    printf("flags %llu\n", flags);

    show("release while mapped", cuMemRelease(second));
    count_up<<<2 * unit / 1024, 256>>>((unsigned *)range);
    show("a kernel over both", cuCtxSynchronize());
    unsigned pair[2] = {};
    show("copy across the seam", cuMemcpyDtoH(pair, range + unit - 4, sizeof pair));
    printf("%u %u, and through the alias %u\n", pair[0], pair[1], word_at(range + 3 * unit + 400));
    show("cuMemFree", cuMemFree(range));
    show("retain", cuMemRetainAllocationHandle(&retained, (void *)(range + 8)));
    printf("the same handle: %d\n", retained == first);
    show("release", cuMemRelease(retained));
    properties = {};
    show("properties", cuMemGetAllocationPropertiesFromHandle(&properties, first));
    printf("type %d, handles %d, location %d\n", properties.type, properties.requestedHandleTypes,
           properties.location.type);

    int descriptor = -1;
    show("export", cuMemExportToShareableHandle(&descriptor, first, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    show("import", cuMemImportFromShareableHandle(&second, (void *)(size_t)descriptor,
                                                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    show("map it", cuMemMap(range + 2 * unit, unit, 0, second, 0));
    show("grant", cuMemSetAccess(range + 2 * unit, unit, &access, 1));
    printf("it holds %u\n", word_at(range + 2 * unit + 40));

    show("free while mapped", cuMemAddressFree(range, 4 * unit));
    show("unmap half of a mapping", cuMemUnmap(range, unit / 2));
    show("unmap", cuMemUnmap(range, 4 * unit));
    show("free", cuMemAddressFree(range, 4 * unit));
    show("free again", cuMemAddressFree(range, 4 * unit));
    show("release", cuMemRelease(first));
}
