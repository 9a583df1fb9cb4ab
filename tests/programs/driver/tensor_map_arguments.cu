// Which tensor maps the driver agrees to encode.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

struct Tensor {
    char *address;
    int type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    unsigned rank = 3;
    cuuint64_t size[6] = {64, 64, 4, 1, 1, 1}, stride[5] = {256, 16384, 65536, 65536, 65536};
    cuuint32_t box[6] = {8, 8, 1, 1, 1, 1}, step[6] = {1, 1, 1, 1, 1, 1};
    int interleave = 0, swizzle = 0, promotion = 0, fill = 0;
};

CUtensorMap map;

CUresult encode(const Tensor &t) {
    return cuTensorMapEncodeTiled(&map, CUtensorMapDataType(t.type), t.rank, t.address, t.size, t.stride, t.box, t.step,
                                  CUtensorMapInterleave(t.interleave), CUtensorMapSwizzle(t.swizzle),
                                  CUtensorMapL2promotion(t.promotion), CUtensorMapFloatOOBfill(t.fill));
}

#define TRY(...)                        \
    {                                   \
        Tensor t = {(char *)memory};    \
        __VA_ARGS__;                    \
        show(#__VA_ARGS__, encode(t));  \
    }

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    CUdeviceptr memory;
    cuMemAlloc(&memory, 65536);
    TRY(t.rank = 0) TRY(t.rank = 1) TRY(t.rank = 5) TRY(t.rank = 6)
    TRY(t.address = nullptr) TRY(t.address += 8) TRY(t.address += 16)
    TRY(t.type = 12) TRY(t.type = 13) TRY(t.type = 16) TRY(t.type = 0)
    TRY(t.size[1] = 0) TRY(t.size[2] = 1ull << 32) TRY(t.size[2] = (1ull << 32) + 1)
    TRY(t.stride[0] = 0) TRY(t.stride[0] = 16) TRY(t.stride[0] = 264) TRY(t.stride[1] = 1ull << 40)
    TRY(t.box[1] = 0) TRY(t.box[1] = 256) TRY(t.box[1] = 257) TRY(t.box[0] = 3)
    TRY(t.box[0] = 256, t.box[1] = 228) TRY(t.box[0] = 256, t.box[1] = 229) TRY(t.box[0] = t.box[1] = 256)
    TRY(t.step[0] = 0) TRY(t.step[0] = 2) TRY(t.step[1] = 8) TRY(t.step[1] = 9)
    TRY(t.swizzle = 1) TRY(t.swizzle = 1, t.box[0] = 12) TRY(t.swizzle = 3, t.box[0] = 32)
    TRY(t.swizzle = 3, t.box[0] = 36) TRY(t.swizzle = 4) TRY(t.swizzle = 7)
    TRY(t.interleave = 1) TRY(t.interleave = 1, t.rank = 2) TRY(t.interleave = 2) TRY(t.interleave = 2, t.swizzle = 1)
    TRY(t.interleave = 3) TRY(t.promotion = 3) TRY(t.promotion = 4)
    TRY(t.fill = 1) TRY(t.fill = 1, t.type = 3) TRY(t.fill = 2) TRY(t.fill = 0)
    show("replace the address", cuTensorMapReplaceAddress(&map, (void *)(memory + 32)));
    show("with a misaligned one", cuTensorMapReplaceAddress(&map, (void *)(memory + 4)));
}
