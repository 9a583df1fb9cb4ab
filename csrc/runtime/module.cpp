#include "runtime/module.h"

#include <algorithm>
#include <cstring>

#include "engine/debugger.h"
#include "runtime/context.h"
#include "runtime/device_calls.h"
#include "runtime/function_attributes.h"
#include "runtime/memory.h"
#include "runtime/module_code.h"
#include "runtime/wire.h"

namespace cudaemu {
namespace {

std::shared_ptr<Allocation> allocate_variable(Context& context, const VariableInfo& variable) {
    const MemoryKind kind = variable.managed    ? MemoryKind::managed_variable
                            : variable.constant ? MemoryKind::constant
                                                : MemoryKind::variable;
    return allocate(context, kind, std::max<uint64_t>(variable.size, 1),
                    {.alignment = std::max<uint64_t>(variable.alignment, 256), .name = demangle(variable.name)});
}

void initialise(const Allocation& storage, const VariableInfo& variable, const std::vector<uint64_t>& symbols) {
    std::memcpy(storage.host, variable.initial.data(), variable.initial.size());
    std::memset(storage.host + variable.initial.size(), 0, storage.size - variable.initial.size());
    for (const Relocation& relocation : variable.relocations) {
        const uint64_t bytes = (symbols[relocation.symbol] + relocation.addend) >> 8 * relocation.first_byte;
        std::memcpy(storage.host + relocation.offset, &bytes, relocation.size);
    }
}

// gdb can place a breakpoint only in code that is loaded.
void load_for_debugger(ModuleCode& code, const Function& kernel) {
    try {
        code.load(kernel.name(), engine::kDebugVariant, true);
    } catch (const Error&) {
        // It is met again, and reported, if the kernel is launched.
    }
}

}  // namespace

// A module in one context.
struct Module::Instance {
    uint64_t context_id;
    std::vector<std::shared_ptr<Allocation>> variables;
    std::vector<uint64_t> symbols;

    ~Instance() {
        for (const auto& storage : variables)
            if (storage->kind != MemoryKind::managed_variable) release(*storage);
    }
};

Function::Function(Module& module, const FunctionInfo& info)
    : module_(module),
      info_(info),
      kernel_(engine::make_kernel(*module.code_, info.name)),
      attributes_(std::make_shared<FunctionAttributes>(*this)) {}

uint64_t Function::static_shared() {
    if (static_shared_ < 0) static_shared_ = wire::Reader(module_.ask("static shared", {name()})).number();
    return static_shared_;
}

bool Function::belongs_to(const Context& context) const { return module_.belongs_to(context); }

Launchable::Binding Function::bind(Context& context, const LaunchConfig& config) {
    const auto accepted = attributes_->check_launch(context.device(), config);
    auto instance = module_.instance(context);
    const uint64_t* symbols = instance->symbols.data();
    return {kernel_.get(), symbols,       std::move(instance), accepted.cluster, accepted.resident_blocks,
            accepted.grid, accepted.block};
}

std::string Function::describe_call_target(Context&, uint64_t address) {
    return cudaemu::describe_call_target(module_, address);
}

Module::Module(Image image)
    : code_(std::make_unique<ModuleCode>(image)),
      manifest_(read_manifest(ask("manifest"))),
      addresses_(*this, manifest_.functions.size()),
      managed_(manifest_.variables.size()) {
    for (const FunctionInfo& info : manifest_.functions)
        if (info.is_kernel && info.defined) kernels_by_name_[info.name] = &kernels_.emplace_back(*this, info);
    for (const VariableInfo& info : manifest_.variables) variables_by_name_[info.name] = &info;
    if (engine::debugging())
        for (const Function& kernel : kernels_) load_for_debugger(*code_, kernel);
}

Module::~Module() {
    for (const auto& storage : managed_)
        if (storage) release(*storage);
}

std::shared_ptr<Function> Module::find_kernel(std::string_view name) {
    const auto found = kernels_by_name_.find(name);
    return found == kernels_by_name_.end() ? nullptr : std::shared_ptr<Function>(shared_from_this(), found->second);
}

std::vector<std::shared_ptr<Function>> Module::kernels() {
    std::vector<std::shared_ptr<Function>> all;
    for (Function& kernel : kernels_) all.emplace_back(shared_from_this(), &kernel);
    return all;
}

const VariableInfo* Module::find_variable(std::string_view name) const {
    const auto found = variables_by_name_.find(name);
    return found == variables_by_name_.end() ? nullptr : found->second;
}

engine::Region Module::locate(Context& context, const VariableInfo& variable) {
    const std::shared_ptr<Allocation> storage = instance(context)->variables[&variable - manifest_.variables.data()];
    return {storage->address, variable.size, storage->host, storage->writable};
}

uint64_t Module::address_of(const FunctionInfo& function) const {
    return addresses_[&function - manifest_.functions.data()];
}

std::string Module::ask(std::string_view operation, const std::vector<std::string>& arguments) {
    return code_->ask(operation, arguments);
}

void* Module::publish_handles(const Context* owner) {
    owner_ = owner;
    for (const auto& kernel : kernels()) publish(kernel);
    return publish(shared_from_this());
}

void Module::withdraw_handles() {
    for (const Function& kernel : kernels_) withdraw(kernel);
    withdraw(*this);
}

std::shared_ptr<const Module::Instance> Module::instance(Context& context) {
    const std::lock_guard lock(mutex_);
    auto& instance = instances_[&context];
    if (!instance || instance->context_id != context.id()) instance = instantiate(context);
    return instance;
}

std::shared_ptr<Module::Instance> Module::instantiate(Context& context) {
    auto instance = std::make_shared<Instance>();
    instance->context_id = context.id();
    const auto& variables = manifest_.variables;
    for (size_t index = 0; index < variables.size(); index++) {
        instance->variables.push_back(managed_[index] ? managed_[index] : allocate_variable(context, variables[index]));
        instance->symbols.push_back(instance->variables.back()->address);
    }
    // Device code sees a kernel's address only if it is linked with the device runtime.
    const auto is_runtime_call = [](const FunctionInfo& function) { return function.name.starts_with("__cudaCDP2"); };
    const bool linked = manifest_.relocatable || std::ranges::any_of(manifest_.functions, is_runtime_call);
    for (const FunctionInfo& function : manifest_.functions) {
        const uint64_t defined = function.is_kernel && !linked ? 0 : address_of(function);
        instance->symbols.push_back(function.defined ? defined
                                                     : reinterpret_cast<uint64_t>(find_device_call(function.name)));
    }
    for (size_t index = 0; index < variables.size(); index++) {
        if (managed_[index]) continue;
        initialise(*instance->variables[index], variables[index], instance->symbols);
        if (variables[index].managed) managed_[index] = instance->variables[index];
    }
    return instance;
}

}  // namespace cudaemu
