#include "runtime/jit.h"

#include <algorithm>

#include "runtime/compiler_link.h"
#include "runtime/context.h"
#include "runtime/memory.h"

namespace cudaemu {
namespace {

// The others tune machine code, and change nothing that a program can see.
enum Option { kMaxRegisters = 0, kWallTime = 2, kInfoLog, kInfoLogSize, kErrorLog, kErrorLogSize };

constexpr int kInputNvvm = 5;

}  // namespace

JitOptions::JitOptions(unsigned count, const int* options, void** values) {
    require(count == 0 || (options && values));
    for (unsigned i = 0; i < count; i++) {
        const auto number = static_cast<unsigned>(address_of(values[i]));
        Log& log = options[i] == kInfoLog || options[i] == kInfoLogSize ? info_ : errors_;
        if (options[i] == kInfoLog || options[i] == kErrorLog) log.text = static_cast<char*>(values[i]);
        if (options[i] == kInfoLogSize || options[i] == kErrorLogSize) log.capacity = number, log.size = &values[i];
        if (options[i] == kMaxRegisters) max_registers_ = number;
        if (options[i] == kWallTime) values[i] = nullptr;
    }
}

void JitOptions::Log::write(const std::string& message) const {
    if (!text || capacity == 0) return;
    const size_t length = message.copy(text, capacity - 1);
    text[length] = '\0';
    *size = pointer_to(length);
}

void JitOptions::annotate(Image& image) const {
    if (max_registers_ == 0) return;
    for (std::string& piece : image.pieces) {
        const size_t end = std::min(piece.find('\0'), piece.size());
        // cudaemu/toolchain/resources.py reads this comment. A binary has a NUL in its header.
        if (piece.find(".version") < end)
            piece = piece.substr(0, end) + "\n// ptxas options: -maxrregcount=" + std::to_string(max_registers_) + "\n";
    }
}

std::shared_ptr<Module> JitOptions::load(Image image) const {
    annotate(image);
    info_.write("");
    errors_.write("");
    try {
        return std::make_shared<Module>(std::move(image));
    } catch (const Error& error) {
        errors_.write(error.explanation());
        throw;
    }
}

void Linker::add(int type, Image image) {
    require(type >= 0 && type <= kInputNvvm);
    if (type == kInputNvvm) throw Unsupported("linking NVVM IR: give the linker PTX");
    pieces_.insert(pieces_.end(), image.pieces.begin(), image.pieces.end());
}

const std::string& Linker::complete() {
    Image linked{pieces_, true};
    try {
        options_.load(linked);
    } catch (const UndefinedSymbol& error) {
        throw Error(cudaErrorInvalidSource, error.explanation());
    }
    options_.annotate(linked);
    return output_ = bundle(linked.pieces);
}

std::shared_ptr<Function> kernel_named(Module& module, const char* name) {
    if (auto kernel = module.find_kernel(&deref(name))) return kernel;
    // Programs probe for kernels, so only the classic mistake is explained.
    for (const auto& kernel : module.kernels())
        if (demangle(kernel->name()).starts_with(name + std::string("(")))
            throw Error(cudaErrorSymbolNotFound, std::string("the kernel ") + name + " has the C++ name " +
                                                     kernel->name() + ": ask for that, or declare it extern \"C\"");
    throw Error(cudaErrorSymbolNotFound);
}

const VariableInfo& variable_named(Module& module, const char* name) {
    const VariableInfo* variable = module.find_variable(&deref(name));
    require(variable != nullptr, module.find_kernel(name) ? cudaErrorInvalidValue : cudaErrorSymbolNotFound);
    return *variable;
}

void unload(Module& module) {
    if (Context* context = bound_context()) context->finish_work();
    module.withdraw_handles();
}

}  // namespace cudaemu
