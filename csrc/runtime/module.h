// Loaded device code: its kernels, and its variables in each context.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/function_table.h"
#include "runtime/handle.h"
#include "runtime/image.h"
#include "runtime/launch.h"
#include "runtime/manifest.h"

namespace cudaemu {

struct Allocation;
class FunctionAttributes;
class Module;
class ModuleCode;

// A kernel. A shared_ptr to it keeps its module alive. CUfunction, CUkernel and cudaKernel_t are its handle.
class Function final : public Object, public Launchable {
  public:
    Function(Module& module, const FunctionInfo& info);

    Module& module() const { return module_; }
    const FunctionInfo& info() const { return info_; }
    const std::string& name() const { return info_.name; }
    FunctionAttributes& attributes() const { return *attributes_; }

    // In bytes, with that of the functions it calls. It may call the compiler.
    uint64_t static_shared();

    bool belongs_to(const Context& context) const override;
    std::span<const Parameter> parameters() override { return info_.parameters; }
    Binding bind(Context& context, const LaunchConfig& config) override;
    std::string describe_call_target(Context& context, uint64_t address) override;

    // What host code calls it, if nvcc built it into the program.
    std::atomic<const void*> host_stub = nullptr;

  private:
    Module& module_;
    const FunctionInfo& info_;
    const std::shared_ptr<engine::Kernel> kernel_;
    std::atomic<int64_t> static_shared_ = -1;
    const std::shared_ptr<FunctionAttributes> attributes_;
};

// It belongs to no context. CUmodule, CUlibrary and cudaLibrary_t are its handle.
class Module final : public Object, public std::enable_shared_from_this<Module> {
  public:
    // Throws the driver's error, such as cudaErrorInvalidPtx, with the cause. Hold no lock, nor the GIL: like `ask`,
    // it may call the compiler.
    explicit Module(Image image);
    ~Module() override;

    const Manifest& manifest() const { return manifest_; }

    // Null if there is no such kernel.
    std::shared_ptr<Function> find_kernel(std::string_view name);
    std::vector<std::shared_ptr<Function>> kernels();

    // Null if there is no such variable.
    const VariableInfo* find_variable(std::string_view name) const;

    // Its storage in `context`, which is made and initialised on first use, and again after a reset.
    engine::Region locate(Context& context, const VariableInfo& variable);

    // The device address of one of manifest().functions, which is the same in every context.
    uint64_t address_of(const FunctionInfo& function) const;

    // The reply of cudaemu/compiler/service.py to `operation` on this module. The disk cache keeps it.
    std::string ask(std::string_view operation, const std::vector<std::string>& arguments = {});

    // Give the module and its kernels handles, and take them away. With an `owner`, they end when it is reset.
    void* publish_handles(const Context* owner = nullptr);
    void withdraw_handles();
    bool belongs_to(const Context& context) const override { return &context == owner_; }

  private:
    friend class Function;
    struct Instance;

    std::shared_ptr<const Instance> instance(Context& context);
    std::shared_ptr<Instance> instantiate(Context& context);

    const std::unique_ptr<ModuleCode> code_;
    const Manifest manifest_;
    const FunctionAddresses addresses_;
    std::deque<Function> kernels_;
    std::unordered_map<std::string_view, Function*> kernels_by_name_;
    std::unordered_map<std::string_view, const VariableInfo*> variables_by_name_;

    const Context* owner_ = nullptr;

    std::mutex mutex_;
    std::unordered_map<const Context*, std::shared_ptr<const Instance>> instances_;
    std::vector<std::shared_ptr<Allocation>> managed_;  // By symbol index. All contexts share them.
};

}  // namespace cudaemu
