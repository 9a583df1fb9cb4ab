#include "runtime/module_code.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "engine/debugger.h"
#include "runtime/cache.h"
#include "runtime/compiler_link.h"
#include "runtime/digest.h"
#include "runtime/error.h"
#include "runtime/profile.h"
#include "runtime/wire.h"

namespace cudaemu {
namespace {

// A kernel that came from the cache would dump nothing.
bool dumping() {
    const char* stages = std::getenv("CUDAEMU_DUMP");
    return stages && *stages;
}

}  // namespace

ModuleCode::ModuleCode(const Image& image)
    : description_(wire::encode(
          {std::to_string(current_profile().capability), image.relocatable ? "1" : "0", image.checked ? "1" : "0"})) {
    for (const std::string& piece : image.pieces) wire::append(description_, piece);
    key_ = cache::compiler_identity() + digest(description_);
}

ModuleCode::~ModuleCode() {
    for (const Library& library : libraries_) dlclose(library.handle);
}

std::string ModuleCode::entry_name(const std::vector<std::string_view>& subject) const {
    return digest(key_ + wire::encode(subject));
}

std::string ModuleCode::ask(std::string_view operation, const std::vector<std::string>& arguments) {
    std::vector<std::string_view> request = {operation};
    request.insert(request.end(), arguments.begin(), arguments.end());
    const std::string name = entry_name(request);
    if (auto cached = cache::load(name)) return *std::move(cached);
    request.insert(request.begin() + 1, description_);
    std::string reply = call_compiler(request);
    cache::store(name, reply);
    return reply;
}

bool ModuleCode::has_answer(std::string_view operation) const {
    return access(cache::path(entry_name({operation})).c_str(), F_OK) == 0;
}

const void* ModuleCode::load(std::string_view kernel, std::string_view variant, bool may_compile) {
    if (variant == engine::kDebugVariant && !wire::Reader(ask("debuggable", {})).number()) return nullptr;
    const std::string name = entry_name({"compile", kernel, variant}) + ".so";
    std::optional<std::string> code = dumping() ? std::nullopt : cache::load(name);
    bool cached = code.has_value();
    if (!cached) {
        if (!may_compile) return nullptr;
        code = compile(kernel, variant, name);
        cached = cache::store(name, *code);
    }
    Library library = open(name, *code, cached);
    const void* entry = dlsym(library.handle, "cudaemu_kernel");
    const std::lock_guard lock(mutex_);
    libraries_.push_back(std::move(library));
    return entry;
}

std::string ModuleCode::compile(std::string_view kernel, std::string_view variant, const std::string& name) {
    {
        const std::lock_guard lock(mutex_);
        if (const auto refusal = refusals_.find(name); refusal != refusals_.end())
            std::rethrow_exception(refusal->second);
    }
    try {
        return call_compiler({"compile", description_, kernel, variant});
    } catch (const Error& error) {
        if (error.code() == cudaErrorNotSupported || error.code() == cudaErrorInvalidPtx) {
            const std::lock_guard lock(mutex_);
            refusals_[name] = std::current_exception();
        }
        throw;
    }
}

ModuleCode::Library ModuleCode::open(const std::string& name, std::string_view code, bool cached) {
    constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
    Library library;
    if (cached) library.handle = dlopen(cache::path(name).c_str(), kFlags);
    if (library.handle) return library;
    // The disk is full or mounted noexec, or the entry has just been evicted.
    library.memory = File(memfd_create(name.c_str(), MFD_CLOEXEC));
    const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(library.memory.descriptor());
    if (library.memory && library.memory.write(code)) library.handle = dlopen(path.c_str(), kFlags);
    if (library.handle) return library;
    const char* cause = dlerror();
    throw Error(cudaErrorSharedObjectInitFailed,
                std::string("cannot load a compiled kernel: ") + (cause ? cause : path));
}

std::string ModuleCode::recall(std::string_view kernel, std::string_view key) {
    return cache::load(entry_name({"note", kernel, key})).value_or("");
}

void ModuleCode::remember(std::string_view kernel, std::string_view key, std::string_view text) {
    cache::store(entry_name({"note", kernel, key}), text);
}

}  // namespace cudaemu
