// Loading and linking code at run time, with the options and logs of the C APIs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/module.h"

namespace cudaemu {

// A list of CUjit_option, or cudaJitOption, and their values. The caller keeps both arrays alive.
class JitOptions {
  public:
    JitOptions() = default;
    JitOptions(unsigned count, const int* options, void** values);

    // Writes the cause of a failure to the error log as well.
    std::shared_ptr<Module> load(Image image) const;

    // Makes PTX text remember the options that change a kernel's attributes.
    void annotate(Image& image) const;

  private:
    struct Log {
        char* text = nullptr;
        size_t capacity = 0;
        void** size = nullptr;

        void write(const std::string& message) const;
    };

    Log info_, errors_;
    unsigned max_registers_ = 0;
};

// A CUlinkState.
class Linker : public Object {
  public:
    explicit Linker(const JitOptions& options) : options_(options) {}

    // `type` is a CUjitInputType.
    void add(int type, Image image);

    // An image to load, which lasts as long as this does.
    const std::string& complete();

  private:
    const JitOptions options_;
    std::vector<std::string> pieces_;
    std::string output_;
};

// Both throw cudaErrorSymbolNotFound.
std::shared_ptr<Function> kernel_named(Module& module, const char* name);
const VariableInfo& variable_named(Module& module, const char* name);

// Waits for the kernels that may be running its code.
void unload(Module& module);

}  // namespace cudaemu
