#include "runtime/function_table.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "engine/address_map.h"
#include "runtime/memory.h"
#include "runtime/module.h"

namespace cudaemu {
namespace {

constexpr uint64_t kSpacing = 16;

constexpr const char* kHowToCapture =
    ". Take the address in device code, and copy it to the host:\n"
    "    __device__ Operation pointer = function;\n"
    "    Operation operation;\n"
    "    cudaMemcpyFromSymbol(&operation, pointer, sizeof operation);";

struct Rows {
    Module* module;
    uint64_t count;
};

struct Table {
    std::mutex mutex;
    std::map<uint64_t, Rows> modules;  // By their first address.
    uint64_t next = engine::kFunctionBase + kSpacing;
};

Table& table() {
    static Table& instance = *new Table;
    return instance;
}

bool was_handed_out(uint64_t address) {
    const std::lock_guard lock(table().mutex);
    return address > engine::kFunctionBase && address < table().next && address % kSpacing == 0;
}

}  // namespace

FunctionAddresses::FunctionAddresses(Module& module, uint64_t count) {
    const std::lock_guard lock(table().mutex);
    first_ = table().next;
    const uint64_t end = first_ + (count + 1) * kSpacing;
    require(end <= engine::kFunctionBase + engine::kSpaceSize, cudaErrorMemoryAllocation,
            "the table of device functions is full");
    table().modules[first_] = {&module, count};
    table().next = end;
}

FunctionAddresses::~FunctionAddresses() {
    const std::lock_guard lock(table().mutex);
    table().modules.erase(first_);
}

uint64_t FunctionAddresses::operator[](uint64_t index) const { return first_ + index * kSpacing; }

std::optional<TableEntry> find_in_function_table(uint64_t address) {
    const std::lock_guard lock(table().mutex);
    const auto after = table().modules.upper_bound(address);
    if (after == table().modules.begin() || address % kSpacing != 0) return std::nullopt;
    const auto& [first, rows] = *std::prev(after);
    const uint64_t index = (address - first) / kSpacing;
    if (index >= rows.count) return std::nullopt;
    std::shared_ptr<Module> module = rows.module->weak_from_this().lock();
    if (!module) return std::nullopt;
    const FunctionInfo* function = &module->manifest().functions[index];
    return TableEntry{std::move(module), function};
}

std::string describe_call_target(const Module& caller, uint64_t address) {
    if (address == 0) return "the function pointer is null";
    if (const auto entry = find_in_function_table(address)) {
        const std::string name = demangle(entry->function->name);
        if (entry->function->is_kernel) return name + " is a kernel, which can be launched but not called";
        if (entry->module.get() != &caller)
            return name + " is a function of another module. Put both in one file, or link them with -rdc=true";
        return name + " does not have the parameters and result that this call passes";
    }
    if (was_handed_out(address)) return hex(address) + " is a function of a module that has been unloaded";
    if (address - engine::kFunctionBase < engine::kSpaceSize || find_allocation(address))
        return hex(address) + " is not the address of a function";
    Dl_info host;
    if (!dladdr(pointer_to(address), &host)) return hex(address) + " is not a device function" + kHowToCapture;
    const std::string name = host.dli_saddr == pointer_to(address) ? " of " + demangle(host.dli_sname) : "";
    return hex(address) + " is a host address" + name + ", which a kernel cannot call" + kHowToCapture;
}

std::string demangle(std::string_view name) {
    std::string text(name.substr(0, name.find("$unit")));  // The linker's mark on names that two files share.
    if (!text.starts_with("_Z")) return text;
    if (char* readable = abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr)) {
        text = readable;
        std::free(readable);
    }
    // Numba hangs long ABI tags on every name.
    for (size_t tag; (tag = text.find("[abi:")) != text.npos;) text.erase(tag, text.find(']', tag) - tag + 1);
    return text;
}

}  // namespace cudaemu
