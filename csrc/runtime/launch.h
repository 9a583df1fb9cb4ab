// Kernel launches.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/grid.h"
#include "runtime/command.h"
#include "runtime/hints.h"

namespace cudaemu {

class Stream;
using engine::Dim3;

struct LaunchConfig {
    Dim3 grid, block;
    Dim3 cluster = {0, 0, 0};  // Zero unless the launch asks for clusters.
    uint64_t dynamic_shared = 0;
    bool cooperative = false;
};

// A kernel of a module, as a launch sees it.
class Launchable {
  public:
    struct Parameter {
        uint32_t offset, size;
        uint32_t gpu_offset;  // What a program sees. It differs only from a parameter aligned above 16 bytes on.
    };

    // The kernel in one context, for one launch shape.
    struct Binding {
        engine::Kernel* kernel = nullptr;
        const uint64_t* symbols = nullptr;
        std::shared_ptr<const void> owner;  // Keeps those two alive.
        Dim3 cluster = {0, 0, 0};           // The launch's, else the kernel's own, else zero.
        uint64_t resident_blocks = 1;       // On the whole device.
        Dim3 grid, block;                   // The launch's, unless the kernel has __block_size__.
    };

    virtual ~Launchable() = default;

    virtual std::span<const Parameter> parameters() = 0;

    // Loads the module if need be. Throws the GPU's error if it would refuse the launch.
    virtual Binding bind(Context& context, const LaunchConfig& config) = 0;

    virtual std::string describe_call_target(Context& context, uint64_t address) = 0;
};

struct Launch {
    std::shared_ptr<Launchable> kernel;
    LaunchConfig config;
    std::vector<std::byte> parameters;  // Laid out as in the kernel's parameter space.

    // Host memory that this launch alone may use, with `address` equal to `host`. The caller must wait for it.
    std::vector<engine::Region> borrowed = {};

    // A fault's explanation stays off stderr, since the caller will raise it.
    bool quiet = false;
};

size_t parameter_bytes(Launchable& kernel);

// From the C APIs' array with a pointer to each argument.
std::vector<std::byte> pack_arguments(Launchable& kernel, void* const* arguments);

// From the C APIs' `extra` list, which may give all the arguments as one buffer instead.
std::vector<std::byte> pack_arguments(Launchable& kernel, void* const* arguments, void* const* extra);

// Checks the launch, compiles the kernel if need be, and submits it.
void launch(Stream& stream, Launch launch);

// The same, as cudaLaunchKernelEx's attributes change it.
void launch(Stream& stream, Launch launch, std::span<const LaunchAttribute> attributes);

// For graph nodes.
CommandPtr make_launch(Context& context, Launch launch);
const Launch& launch_of(const Command& command);
Context& context_of(const Command& command);
void* const* arguments_of(const Command& command);

// False if the attribute does not change what a launch does.
bool apply_attribute(LaunchConfig& config, const LaunchAttribute& attribute);

// The launch that a DeviceCall was called from.
Context& context_of(engine::DeviceThread& thread);
const Launch& launch_of(engine::DeviceThread& thread);

// From now on, a SIGINT that the program handles also stops the kernels that a thread is waiting for. The wait then
// throws cudaErrorLaunchTimeout, as a fault.
void stop_kernels_on_interrupt();

}  // namespace cudaemu
