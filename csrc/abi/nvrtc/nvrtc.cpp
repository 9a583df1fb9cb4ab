// libnvrtc: NVIDIA's own, except that the cubins it makes carry their PTX, so that cudaemu can run them.

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/compiler_link.h"
#include "runtime/error.h"

namespace cudaemu::nvrtc {
namespace {

constexpr int kInternalError = 11;

void* load_library() {
    const std::string folder = call_compiler({"toolkit libraries"});
    void* library = dlopen((folder + "/libnvrtc.so.13").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) throw Error(cudaErrorSharedObjectInitFailed, std::string("cannot load NVRTC: ") + dlerror());
    // It asks the loader for its built-in headers by name alone, and they are on no search path.
    int major = 0, minor = 0;
    reinterpret_cast<int (*)(int*, int*)>(dlsym(library, "nvrtcVersion"))(&major, &minor);
    const std::string version = std::to_string(major) + "." + std::to_string(minor);
    dlopen((folder + "/libnvrtc-builtins.so." + version).c_str(), RTLD_NOW | RTLD_LOCAL);
    return library;
}

template <class Result, class... Arguments>
Result call(Result otherwise, const char* name, Arguments... arguments) noexcept {
    try {
        static void* const library = load_library();
        const auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name));
        if (!function) throw Unsupported(std::string(name) + ", which the toolkit's NVRTC lacks");
        return function(arguments...);
    } catch (...) {
        report_current_exception();
        return otherwise;
    }
}

bool embeds_ptx(const char* option) {
    constexpr std::string_view kOptions[] = {"-G", "--device-debug", "-lineinfo", "--generate-line-info"};
    return option && std::ranges::count(kOptions, option) != 0;
}

}  // namespace

extern "C" int nvrtcCompileProgram(void* program, int count, const char* const* options) {
    if (count < 0 || (count > 0 && !options)) return call(kInternalError, __func__, program, count, options);
    std::vector<const char*> all(options, options + count);
    if (std::ranges::none_of(all, embeds_ptx)) all.push_back("-lineinfo");
    return call(kInternalError, __func__, program, static_cast<int>(all.size()), all.data());
}

extern "C" const char* nvrtcGetErrorString(int status) { return call("NVRTC could not be loaded", __func__, status); }

// None has more than six arguments, and each of those travels in an integer register.
#define CUDAEMU_FORWARD(name)                                                                           \
    extern "C" int name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) { \
        return call(kInternalError, #name, a, b, c, d, e, f);                                           \
    }

CUDAEMU_FORWARD(nvrtcAddNameExpression)
CUDAEMU_FORWARD(nvrtcCreateProgram)
CUDAEMU_FORWARD(nvrtcDestroyProgram)
CUDAEMU_FORWARD(nvrtcGetCUBIN)
CUDAEMU_FORWARD(nvrtcGetCUBINSize)
CUDAEMU_FORWARD(nvrtcGetLTOIR)
CUDAEMU_FORWARD(nvrtcGetLTOIRSize)
CUDAEMU_FORWARD(nvrtcGetLoweredName)
CUDAEMU_FORWARD(nvrtcGetNumSupportedArchs)
CUDAEMU_FORWARD(nvrtcGetOptiXIR)
CUDAEMU_FORWARD(nvrtcGetOptiXIRSize)
CUDAEMU_FORWARD(nvrtcGetPCHCreateStatus)
CUDAEMU_FORWARD(nvrtcGetPCHHeapSize)
CUDAEMU_FORWARD(nvrtcGetPCHHeapSizeRequired)
CUDAEMU_FORWARD(nvrtcGetPTX)
CUDAEMU_FORWARD(nvrtcGetPTXSize)
CUDAEMU_FORWARD(nvrtcGetProgramLog)
CUDAEMU_FORWARD(nvrtcGetProgramLogSize)
CUDAEMU_FORWARD(nvrtcGetSupportedArchs)
CUDAEMU_FORWARD(nvrtcSetFlowCallback)
CUDAEMU_FORWARD(nvrtcSetPCHHeapSize)
CUDAEMU_FORWARD(nvrtcVersion)

}  // namespace cudaemu::nvrtc
