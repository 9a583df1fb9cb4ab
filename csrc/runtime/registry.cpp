#include "runtime/registry.h"

#include <mutex>
#include <unordered_map>

#include "engine/debugger.h"
#include "runtime/compiler_link.h"
#include "runtime/context.h"
#include "runtime/memory.h"
#include "runtime/module_code.h"
#include "runtime/non_kernel.h"

namespace cudaemu {

class Binary : public std::enable_shared_from_this<Binary> {
  public:
    explicit Binary(const void* wrapper) : wrapper(wrapper) {}

    std::shared_ptr<Module> module() {
        const std::lock_guard lock(mutex_);
        if (!module_) {
            module_ = std::make_shared<Module>(read_image(wrapper));
            module_->publish_handles();
        }
        return module_;
    }

    void unload() {
        const std::lock_guard lock(mutex_);
        if (module_) module_->withdraw_handles();
    }

    const void* const wrapper;
    std::vector<const void*> host_addresses;
    std::vector<std::pair<void**, const char*>> managed_variables;

  private:
    std::mutex mutex_;
    std::shared_ptr<Module> module_;
};

namespace {

// What a host address stands for.
struct Entry {
    std::shared_ptr<Binary> binary;
    const char* name = nullptr;
    std::shared_ptr<Function> function = {};  // Once it has been looked up.
};

struct Registry {
    std::mutex mutex;
    std::unordered_map<const Binary*, std::shared_ptr<Binary>> binaries;
    // A template's stub is registered by each file that instantiates it.
    std::unordered_multimap<const void*, Entry> kernels, variables;
};

// Never destroyed, since programs unregister their code at exit.
Registry& registry() {
    static Registry& instance = *new Registry;
    return instance;
}

void add(std::unordered_multimap<const void*, Entry>& table, Binary& binary, const void* host, const char* name) {
    const std::lock_guard lock(registry().mutex);
    table.emplace(host, Entry{binary.shared_from_this(), name});
    binary.host_addresses.push_back(host);
}

void remove(std::unordered_multimap<const void*, Entry>& table, const Binary& binary, const void* host) {
    for (auto [entry, end] = table.equal_range(host); entry != end;)
        entry = entry->second.binary.get() == &binary ? table.erase(entry) : std::next(entry);
}

Entry look_up(const std::unordered_multimap<const void*, Entry>& table, const void* host) {
    const std::lock_guard lock(registry().mutex);
    const auto found = table.find(host);
    return found == table.end() ? Entry{} : found->second;
}

// A program whose first code is not in the cache will soon want the compiler, which takes a while to start.
void prepare_for(const Binary& binary) noexcept {
    try {
        if (!ModuleCode(read_image(binary.wrapper)).has_answer("manifest")) prepare_compiler();
    } catch (const std::exception&) {
        // It is met again, and reported, by the call that needs the code.
    }
}

// Before `main`, so that the user can set breakpoints in kernels from there.
void load_for_debugger(Binary& binary) noexcept {
    try {
        binary.module();
    } catch (const std::exception&) {
        // As above.
    }
}

engine::Region locate(Context& context, Binary& binary, const char* name) {
    const std::shared_ptr<Module> module = binary.module();
    const VariableInfo* variable = module->find_variable(name);
    if (!variable) throw Error(cudaErrorInvalidSymbol, "the device code has no variable " + demangle(name));
    return module->locate(context, *variable);
}

}  // namespace

Binary& register_binary(const void* wrapper) {
    auto binary = std::make_shared<Binary>(wrapper);
    const std::lock_guard lock(registry().mutex);
    return *(registry().binaries[binary.get()] = binary);
}

void register_kernel(Binary& binary, const void* host_stub, const char* name) {
    add(registry().kernels, binary, host_stub, name);
    static std::once_flag first;
    std::call_once(first, prepare_for, binary);
    if (engine::debugging()) load_for_debugger(binary);
}

void register_variable(Binary& binary, const void* host_symbol, const char* name) {
    add(registry().variables, binary, host_symbol, name);
}

void register_managed_variable(Binary& binary, void** host_pointer, const char* name) {
    binary.managed_variables.emplace_back(host_pointer, name);
}

void unregister_binary(Binary& binary) {
    binary.unload();
    std::shared_ptr<Binary> last_reference;  // Its module is destroyed after the lock is released.
    const std::lock_guard lock(registry().mutex);
    for (const void* host : binary.host_addresses) {
        remove(registry().kernels, binary, host);
        remove(registry().variables, binary, host);
    }
    last_reference = std::move(registry().binaries.extract(&binary).mapped());
}

void bind_managed_variables(Binary& binary) {
    for (const auto& [host_pointer, name] : binary.managed_variables) {
        void* storage = reinterpret_cast<void*>(locate(current_context(), binary, name).address);
        if (*host_pointer == storage) continue;
        *host_pointer = storage;
        register_variable(binary, storage, name);
    }
}

std::shared_ptr<Function> find_function(const void* stub_or_handle) {
    require(stub_or_handle != nullptr, cudaErrorInvalidDeviceFunction);
    const Entry entry = look_up(registry().kernels, stub_or_handle);
    if (entry.function) return entry.function;
    if (!entry.binary) {
        if (auto function = std::dynamic_pointer_cast<Function>(find_object(stub_or_handle))) return function;
        throw Error(cudaErrorInvalidResourceHandle, explain_non_kernel(stub_or_handle));
    }
    std::shared_ptr<Function> function = entry.binary->module()->find_kernel(entry.name);
    if (!function) throw Error(cudaErrorInvalidDeviceFunction, "the device code has no kernel " + demangle(entry.name));
    function->host_stub = stub_or_handle;
    const std::lock_guard lock(registry().mutex);
    if (const auto found = registry().kernels.find(stub_or_handle); found != registry().kernels.end())
        if (found->second.binary == entry.binary) found->second.function = function;
    return function;
}

engine::Region find_symbol(Context& context, const void* host_symbol) {
    const Entry entry = look_up(registry().variables, host_symbol);
    require(entry.binary != nullptr, cudaErrorInvalidSymbol,
            "invalid symbol: pass the __device__ or __constant__ variable itself, not its name in quotes, its address "
            "or one of its elements");
    return locate(context, *entry.binary, entry.name);
}

uint64_t find_symbol_bytes(Context& context, const void* host_symbol, uint64_t offset, uint64_t size) {
    const engine::Region symbol = find_symbol(context, host_symbol);
    if (offset > symbol.size || size > symbol.size - offset)
        throw Error(cudaErrorInvalidValue, std::to_string(size) + " bytes at offset " + std::to_string(offset) +
                                               " do not fit in a " + std::to_string(symbol.size) + "-byte variable");
    return symbol.address + offset;
}

}  // namespace cudaemu
