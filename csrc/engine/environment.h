// What the engine needs from the runtime around it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cudaemu::engine {

struct Dim3 {
    uint32_t x = 1, y = 1, z = 1;

    uint64_t volume() const { return uint64_t{x} * y * z; }
    bool operator==(const Dim3&) const = default;
};

// `size` bytes at a device address, and the host memory behind them.
struct Region {
    uint64_t address = 0;
    uint64_t size = 0;
    std::byte* host = nullptr;
    bool writable = true;
};

class DeviceThread;

// A function that PTX declares and the runtime defines: vprintf, malloc, __assertfail...
// `arguments` and `results` hold the PTX parameters in order, each at its alignment.
using DeviceCall = void (*)(DeviceThread& thread, const std::byte* arguments, std::byte* results);

// The memory and functions that one launch can reach. Called from every worker at once.
class Environment {
  public:
    virtual ~Environment() = default;

    // The allocation that holds `address`. Its host memory must stay mapped until the launch ends.
    virtual std::optional<Region> find(uint64_t address) const = 0;

    // Where a stray address points: "just past the end of a 4000-byte allocation", "in freed memory"...
    virtual std::string describe_address(uint64_t address) const = 0;

    // The function of this name that the runtime defines, or null.
    virtual DeviceCall find_call(std::string_view name) const = 0;

    // Why `address` is no function that this module can call, and the fix.
    virtual std::string describe_call_target(uint64_t address) const = 0;
};

// Compiled code for the kernels of one module.
class CodeSource {
  public:
    virtual ~CodeSource() = default;

    // The `cudaemu_kernel` symbol of `kernel` compiled as `variant`, loaded for as long as this object lives.
    // Without `compile`, null unless it is in the cache. Throws if the kernel cannot be compiled.
    virtual const void* load(std::string_view kernel, std::string_view variant, bool compile) = 0;

    // A short text kept in the cache beside the kernel's code; empty if there is none.
    virtual std::string recall(std::string_view kernel, std::string_view key) = 0;
    virtual void remember(std::string_view kernel, std::string_view key, std::string_view text) = 0;
};

// Why a launch stopped early.
enum class FaultKind {
    illegal_address,  // Stack overflows and calls through bad pointers too.
    misaligned_address,
    invalid_address_space,
    illegal_instruction,
    trap,
    assertion,
    deadlock,
    unsupported,
    interrupted,
};

struct Fault {
    FaultKind kind;
    std::string message;  // Complete: "cudaemu: out-of-bounds: ...\n  in kernel at file:line, block ... thread ...".
};

// The thread that called a function which the runtime supplies.
class DeviceThread {
  public:
    // Copy from and to any generic address, with the checks of a load or store. They throw Fault.
    virtual void read(uint64_t address, void* to, size_t size) = 0;
    virtual void write(uint64_t address, const void* from, size_t size) = 0;

    // The host memory behind global or shared bytes, for atomic changes, with the checks of a store.
    virtual std::byte* update(uint64_t address, size_t size) = 0;

    // Throws a Fault: "cudaemu: `label`: `what`", then the kernel, source line, block and thread.
    [[noreturn]] virtual void fail(FaultKind kind, std::string_view label, std::string_view what) = 0;

    // As Environment::find, but remembered for the launch. Its size is 0 if there is none.
    virtual const Region& region_at(uint64_t address) = 0;

    virtual Environment& environment() = 0;
    virtual Dim3 block_index() const = 0;
    virtual Dim3 thread_index() const = 0;

  protected:
    ~DeviceThread() = default;
};

}  // namespace cudaemu::engine
