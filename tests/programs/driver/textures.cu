// Arrays, copies in two dimensions, and texture and surface objects, from the driver's descriptors.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

__global__ void sample(CUtexObject image, CUtexObject integers, CUtexObject fractions, CUsurfObject surface) {
    printf("%g %g ", tex2D<float>(image, 0.5f, 0.5f), tex2D<float>(image, 1.125f, 0.25f));
    printf("%d %g\n", tex1Dfetch<unsigned char>(integers, 1), tex1Dfetch<float>(fractions, 1));
    surf2Dwrite(-1.0f, surface, 4, 1);
}

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 2, 0, CU_AD_FORMAT_FLOAT, 3, CUDA_ARRAY3D_SURFACE_LDST};
    show("three channels", cuArray3DCreate(&array, &shape));
    shape.NumChannels = 1;
    show("create", cuArray3DCreate(&array, &shape));
    CUDA_ARRAY_DESCRIPTOR flat = {};
    show("describe", cuArrayGetDescriptor(&flat, array));
    printf("%zu x %zu, format %d, %u channel\n", flat.Width, flat.Height, flat.Format, flat.NumChannels);

    float host[2][5] = {{0, 1, 2, 3, 4}, {0, 5, 6, 7, 8}};
    CUDA_MEMCPY2D in = {4, 0, CU_MEMORYTYPE_HOST, host, 0, nullptr, sizeof host[0]};
    in.dstMemoryType = CU_MEMORYTYPE_ARRAY, in.dstArray = array, in.WidthInBytes = 16, in.Height = 3;
    show("copy too many rows", cuMemcpy2D(&in));
    in.Height = 2;
    show("copy", cuMemcpy2D(&in));

    CUtexObject image, integers, fractions;
    CUsurfObject surface;
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    resource.res.array.hArray = array;
    CUDA_TEXTURE_DESC sampling = {{CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP}, CU_TR_FILTER_MODE_LINEAR};
    sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
    show("a texture", cuTexObjectCreate(&image, &resource, &sampling, nullptr));
    show("a surface", cuSurfObjectCreate(&surface, &resource));

    resource = {CU_RESOURCE_TYPE_LINEAR};
    resource.res.linear = {0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 64};
    cuMemAlloc(&resource.res.linear.devPtr, 64);
    cuMemsetD8(resource.res.linear.devPtr, 51, 64);
    sampling = {};
    show("bytes as fractions", cuTexObjectCreate(&fractions, &resource, &sampling, nullptr));
    sampling.flags = CU_TRSF_READ_AS_INTEGER;
    show("bytes as integers", cuTexObjectCreate(&integers, &resource, &sampling, nullptr));
    resource = {}, sampling = {};
    cuTexObjectGetResourceDesc(&resource, integers);
    cuTexObjectGetTextureDesc(&sampling, image);
    printf("type %d, format %d, %zu bytes; filter %d\n", resource.resType, resource.res.linear.format,
           resource.res.linear.sizeInBytes, sampling.filterMode);

    sample<<<1, 1>>>(image, integers, fractions, surface);
    cuCtxSynchronize();
    CUDA_MEMCPY2D out = {0, 1, CU_MEMORYTYPE_ARRAY, nullptr, 0, array};
    out.dstMemoryType = CU_MEMORYTYPE_HOST, out.dstHost = host, out.dstPitch = 16, out.WidthInBytes = 16, out.Height = 1;
    show("copy back", cuMemcpy2D(&out));
    printf("%g %g %g %g\n", host[0][0], host[0][1], host[0][2], host[0][3]);
    show("destroy", cuTexObjectDestroy(image));
    show("destroy", cuSurfObjectDestroy(surface));
    show("destroy", cuArrayDestroy(array));
}
