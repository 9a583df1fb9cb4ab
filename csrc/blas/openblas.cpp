#include "blas/openblas.h"

#include <dlfcn.h>

#include "runtime/compiler_link.h"
#include "runtime/settings.h"

namespace cudaemu::blas {
namespace {

void* symbol(void* library, const std::string& name) {
    void* address = dlsym(library, ("scipy_" + name).c_str());
    if (!address) throw Unsupported("the installed OpenBLAS has no " + name);
    return address;
}

void* open_library() {
    const std::string folder = call_compiler({"openblas libraries"});
    void* library = dlopen((folder + "/libscipy_openblas.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) throw Unsupported(std::string("cannot load OpenBLAS: ") + dlerror());
    reinterpret_cast<void (*)(int)>(symbol(library, "openblas_set_num_threads"))(thread_count());
    return library;
}

void* library() {
    static void* const loaded = open_library();
    return loaded;
}

}  // namespace

void load_openblas() { library(); }

void* find_routine(std::string_view name) { return symbol(library(), std::string(name) + "_"); }

std::string typed_name(Type type, std::string_view routine) {
    return (type == Type::f32 ? 's' : type == Type::f64 ? 'd' : type == Type::c32 ? 'c' : 'z') + std::string(routine);
}

}  // namespace cudaemu::blas
