// Modules, libraries and the linker. A module is a library that ends with the context it was loaded in.
#include "abi/cuda/api.h"
#include "runtime/jit.h"

namespace cudaemu::cuda {
namespace {

constexpr int kLazyLoading = 2;

void load(Handle* module, Image image, const JitOptions& options = {}) {
    require(module != nullptr);
    *module = options.load(std::move(image))->publish_handles(&working_context());
}

void load_data(Handle* module, const void* image) { load(module, read_image(image)); }

void load_with_options(Handle* module, const void* image, unsigned count, const int* options, void** values) {
    load(module, read_image(image), JitOptions(count, options, values));
}

void create_linker(unsigned count, const int* options, void** values, Handle* linker) {
    require(linker != nullptr);
    *linker = publish(std::make_shared<Linker>(JitOptions(count, options, values)));
}

void add_data(Handle linker, int type, const char* data, size_t size) {
    from_handle<Linker>(linker)->add(type, image_from_bytes({&deref(data), size}));
}

void add_file(Handle linker, int type, const char* path) {
    from_handle<Linker>(linker)->add(type, read_image_file(path));
}

void complete(Handle linker, const void** image, size_t* size) {
    const std::string& linked = from_handle<Linker>(linker)->complete();
    deref(image) = linked.data();
    if (size) *size = linked.size();
}

}  // namespace

CUDA_CALL(cuModuleLoad, context, [](Handle* module, const char* path) { load(module, read_image_file(path)); })
CUDA_CALL(cuModuleLoadData, context, load_data)
CUDA_CALL(cuModuleLoadFatBinary, context, load_data)
CUDA_CALL(cuModuleLoadDataEx, context, load_with_options)
CUDA_CALL(cuModuleGetLoadingMode, driver, [](int* mode) { deref(mode) = kLazyLoading; })
CUDA_SAME(cuModuleUnload, driver, cudaLibraryUnload)
CUDA_SAME(cuModuleGetFunction, driver, cudaLibraryGetKernel)
CUDA_SAME(cuModuleGetFunctionCount, driver, cudaLibraryGetKernelCount)
CUDA_SAME(cuModuleEnumerateFunctions, driver, cudaLibraryEnumerateKernels)
CUDA_SAME(cuModuleGetGlobal_v2, context, cudaLibraryGetGlobal)

CUDA_CALL(cuLibraryGetModule, context,
          [](Handle* module, Handle library) { deref(module) = from_handle<Module>(library)->handle(); })
CUDA_SAME(cuLibraryLoadData, driver, cudaLibraryLoadData)
CUDA_SAME(cuLibraryLoadFromFile, driver, cudaLibraryLoadFromFile)
CUDA_SAME(cuLibraryUnload, driver, cudaLibraryUnload)
CUDA_SAME(cuLibraryGetKernel, driver, cudaLibraryGetKernel)
CUDA_SAME(cuLibraryGetKernelCount, driver, cudaLibraryGetKernelCount)
CUDA_SAME(cuLibraryEnumerateKernels, driver, cudaLibraryEnumerateKernels)
CUDA_SAME(cuLibraryGetGlobal, context, cudaLibraryGetGlobal)
CUDA_SAME(cuLibraryGetManaged, any_context, cudaLibraryGetManaged)

CUDA_CALL(cuLinkCreate, context, create_linker)
CUDA_CALL(cuLinkCreate_v2, context, create_linker)
CUDA_CALL(cuLinkAddData, driver, add_data)
CUDA_CALL(cuLinkAddData_v2, driver, add_data)
CUDA_CALL(cuLinkAddFile, driver, add_file)
CUDA_CALL(cuLinkAddFile_v2, driver, add_file)
CUDA_CALL(cuLinkComplete, driver, complete)
CUDA_CALL(cuLinkDestroy, driver, [](Handle linker) { withdraw(*from_handle<Linker>(linker)); })

}  // namespace cudaemu::cuda
