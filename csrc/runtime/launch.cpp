#include "runtime/launch.h"

#include <cstring>
#include <mutex>

#include "checks/checker.h"
#include "runtime/capture.h"
#include "runtime/child_grids.h"
#include "runtime/context.h"
#include "runtime/device_calls.h"
#include "runtime/launch_progress.h"
#include "runtime/memory.h"
#include "runtime/module.h"
#include "runtime/profile.h"
#include "runtime/stream.h"
#include "runtime/work.h"

namespace cudaemu {
namespace {

constexpr uint64_t kGridWorkspaceSize = 64;
constexpr uintptr_t kExtraBuffer = 1, kExtraBufferSize = 2;

std::atomic<uint64_t> next_grid_id = 1;

cudaError_t status_of(engine::FaultKind kind) {
    switch (kind) {
        case engine::FaultKind::illegal_address:
            return cudaErrorIllegalAddress;
        case engine::FaultKind::misaligned_address:
            return cudaErrorMisalignedAddress;
        case engine::FaultKind::invalid_address_space:
            return cudaErrorInvalidAddressSpace;
        case engine::FaultKind::illegal_instruction:
            return cudaErrorIllegalInstruction;
        case engine::FaultKind::assertion:
            return cudaErrorAssert;
        case engine::FaultKind::unsupported:
            return cudaErrorNotSupported;
        case engine::FaultKind::interrupted:
            return cudaErrorLaunchTimeout;
        default:
            return cudaErrorLaunchFailure;
    }
}

class LaunchCommand final : public Command {
  public:
    LaunchCommand(Context& where, Launch what)
        : context(where), launch(std::move(what)), binding(launch.kernel->bind(context, launch.config)) {
        const uint64_t blocks = binding.grid.volume();
        if (launch.config.cooperative && blocks > binding.resident_blocks)
            throw Error(cudaErrorCooperativeLaunchTooLarge, "a cooperative launch of " + std::to_string(blocks) +
                                                                " blocks, of which the device holds " +
                                                                std::to_string(binding.resident_blocks) + " at once");
    }

    CommandKind kind() const override { return CommandKind::kernel; }
    std::unique_ptr<Work> start(Context&) const override;

    void* const* arguments() const {
        std::call_once(arguments_listed_, [this] {
            for (const auto& parameter : launch.kernel->parameters())
                arguments_.push_back(const_cast<std::byte*>(launch.parameters.data()) + parameter.offset);
        });
        return arguments_.data();
    }

    Context& context;
    const Launch launch;
    const Launchable::Binding binding;

  private:
    mutable std::once_flag arguments_listed_;
    mutable std::vector<void*> arguments_;
};

// The zeroed device memory that a cooperative launch keeps its grid barrier in.
class Workspace {
  public:
    explicit Workspace(const LaunchCommand& source) {
        if (!source.launch.config.cooperative) return;
        memory_ = allocate(source.context, MemoryKind::variable, kGridWorkspaceSize);
        std::memset(memory_->host, 0, kGridWorkspaceSize);
    }
    ~Workspace() {
        if (memory_) release(*memory_);
    }

    uint64_t address() const { return memory_ ? memory_->address : 0; }

  private:
    std::shared_ptr<Allocation> memory_;
};

class LaunchWork final : public Work, public engine::Environment {
  public:
    explicit LaunchWork(const LaunchCommand& what)
        : source(what), workspace_(what), check_(checks::check_launch(what)), grid_(spec()) {}

    Progress work(unsigned worker, bool may_compile) noexcept override {
        try {
            const Progress progress = grid_.work(worker, may_compile);
            if (progress == Progress::paused && line_.due()) show_progress();
            if (progress == Progress::finished) line_.erase();
            if (progress == Progress::finished && check_) check_->finish(grid_.fault());
            if (progress == Progress::finished && grid_.fault()) report(*grid_.fault());
            return progress;
        } catch (...) {
            fail_with_current_exception(source.context, source.launch.quiet);
            grid_.interrupt();
            return Progress::paused;
        }
    }

    bool worth_sharing() const override { return grid_.worth_sharing(); }
    void interrupt() override { grid_.interrupt(); }

    std::optional<engine::Region> find(uint64_t address) const override {
        // Views of one array may overlap. One that starts here is the argument that the address came from.
        const auto rank = [&](const engine::Region& region) {
            return std::tuple(region.address == address, region.writable, region.address + region.size);
        };
        const engine::Region* best = nullptr;
        for (const engine::Region& region : source.launch.borrowed)
            if (address - region.address < region.size && (!best || rank(region) > rank(*best))) best = &region;
        return best ? *best : find_region(source.context, address);
    }

    std::string describe_address(uint64_t address) const override {
        if (auto near = describe_near_arrays(source.launch.borrowed, address)) return *near;
        return cudaemu::describe_address(source.context, address);
    }

    engine::DeviceCall find_call(std::string_view name) const override { return find_device_call(name); }

    std::string describe_call_target(uint64_t address) const override {
        return source.launch.kernel->describe_call_target(source.context, address);
    }

    Sequel sequel() override { return {children.finish(source.context), nullptr}; }

    const LaunchCommand& source;
    ChildGrids children;

  private:
    engine::LaunchSpec spec() {
        const LaunchConfig& config = source.launch.config;
        const bool clustered = source.binding.cluster.volume() != 0;
        return {.kernel = source.binding.kernel,
                .environment = this,
                .symbols = source.binding.symbols,
                .parameters = source.launch.parameters,
                .grid = source.binding.grid,
                .block = source.binding.block,
                .cluster = clustered ? source.binding.cluster : Dim3{},
                .explicit_cluster = clustered,
                .dynamic_shared = static_cast<uint32_t>(config.dynamic_shared),
                .stack_size = static_cast<uint32_t>(source.context.limits.get(Limit::stack_size)),
                .multiprocessors = static_cast<uint32_t>(current_profile().multiprocessors),
                .resident_blocks = source.binding.resident_blocks,
                .grid_workspace = workspace_.address(),
                .id = next_grid_id++,
                .workers = thread_count(),
                .observer = check_.get()};
    }

    void show_progress() {
        const auto& kernel = dynamic_cast<const Function&>(*source.launch.kernel);
        line_.show(kernel.name(), grid_.blocks_done(), source.binding.grid.volume());
    }

    // At once, since a host that polls for the kernel's result would otherwise wait in silence.
    void report(const engine::Fault& fault) const {
        const bool first = source.context.fail(Error(status_of(fault.kind), fault.message));
        if (!first || source.launch.quiet || fault.kind == engine::FaultKind::interrupted) return;
        explain(fault.message);
        if (fault.kind == engine::FaultKind::unsupported) fail_at_exit();
    }

    Workspace workspace_;
    const std::unique_ptr<checks::CheckedLaunch> check_;
    engine::Grid grid_;
    LaunchProgress line_;
};

std::unique_ptr<Work> LaunchCommand::start(Context&) const { return std::make_unique<LaunchWork>(*this); }

const LaunchCommand& source_of(engine::DeviceThread& thread) {
    return static_cast<const LaunchWork&>(thread.environment()).source;
}

}  // namespace

size_t parameter_bytes(Launchable& kernel) {
    const auto parameters = kernel.parameters();
    return parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
}

std::vector<std::byte> pack_arguments(Launchable& kernel, void* const* arguments) {
    std::vector<std::byte> packed(parameter_bytes(kernel));
    for (const auto& parameter : kernel.parameters()) {
        require(arguments != nullptr && *arguments != nullptr, cudaErrorInvalidValue,
                "a launch needs a pointer to each of the kernel's arguments");
        std::memcpy(packed.data() + parameter.offset, *arguments++, parameter.size);
    }
    return packed;
}

std::vector<std::byte> pack_arguments(Launchable& kernel, void* const* arguments, void* const* extra) {
    if (extra == nullptr) return pack_arguments(kernel, arguments);
    require(arguments == nullptr, cudaErrorInvalidValue, "a launch has both kernelParams and extra");
    const std::byte* buffer = nullptr;
    size_t size = 0;
    for (; *extra != nullptr; extra += 2) {
        const uintptr_t key = address_of(extra[0]);
        require(key == kExtraBuffer || key == kExtraBufferSize);
        if (key == kExtraBuffer)
            buffer = static_cast<const std::byte*>(extra[1]);
        else
            size = deref(static_cast<const size_t*>(extra[1]));
    }
    std::vector<std::byte> packed(parameter_bytes(kernel));
    for (const auto& parameter : kernel.parameters()) {
        require(buffer != nullptr && size >= parameter.gpu_offset + parameter.size, cudaErrorInvalidValue,
                "the argument buffer is smaller than the kernel's parameters");
        std::copy_n(buffer + parameter.gpu_offset, parameter.size, packed.data() + parameter.offset);
    }
    return packed;
}

bool apply_attribute(LaunchConfig& config, const LaunchAttribute& attribute) {
    check_attribute(attribute.id);
    const auto& [x, y, z] = attribute.value.dimensions;
    switch (attribute.id) {
        case AttributeId::cooperative:
            config.cooperative = attribute.value.number != 0;
            return true;
        case AttributeId::cluster_dimension:
            config.cluster = {x, y, z};
            return true;
        case AttributeId::device_updatable_kernel_node:
            if (attribute.value.number != 0) throw Unsupported("kernel nodes that kernels can update");
            return false;
        default:
            return false;
    }
}

void launch(Stream& stream, Launch launch) {
    Capture::attempt(stream, [&] { stream.submit(make_launch(stream.context(), std::move(launch))); });
}

void launch(Stream& stream, Launch what, std::span<const LaunchAttribute> attributes) {
    std::vector<std::shared_ptr<Event>> events;
    for (const LaunchAttribute& attribute : attributes) {
        apply_attribute(what.config, attribute);
        // These may fire as late as the end of the kernel.
        if (attribute.id == AttributeId::programmatic_event || attribute.id == AttributeId::launch_completion_event)
            events.push_back(from_handle<Event>(attribute.value.event));
    }
    launch(stream, std::move(what));
    for (const auto& event : events) event->record(stream);
}

CommandPtr make_launch(Context& context, Launch launch) {
    check_process();
    context.check();
    return std::make_shared<LaunchCommand>(context, std::move(launch));
}

const Launch& launch_of(const Command& command) { return static_cast<const LaunchCommand&>(command).launch; }
void* const* arguments_of(const Command& command) { return static_cast<const LaunchCommand&>(command).arguments(); }
Context& context_of(const Command& command) { return static_cast<const LaunchCommand&>(command).context; }
Context& context_of(engine::DeviceThread& thread) { return source_of(thread).context; }
ChildGrids& children_of(engine::DeviceThread& thread) {
    return static_cast<LaunchWork&>(thread.environment()).children;
}
const Launch& launch_of(engine::DeviceThread& thread) { return source_of(thread).launch; }

}  // namespace cudaemu
