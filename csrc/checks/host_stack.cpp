#include "checks/host_stack.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <sstream>

#include "runtime/error.h"

namespace cudaemu::checks {
namespace {

using engine::Frame;

constexpr int kMostAddresses = 48;

std::atomic<StackSource> stack_source = nullptr;

// Empty if the program cannot be run.
std::string output_of(const std::vector<std::string>& command) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return {};
    std::vector<char*> arguments;
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    const bool started = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string output;
    char buffer[4096];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(ends[0], buffer, sizeof buffer))) > 0;)
        output.append(buffer, size);
    close(ends[0]);
    if (started) waitpid(child, nullptr, 0);
    return output;
}

const link_map* object_at(const void* address) {
    Dl_info info;
    link_map* object = nullptr;
    return dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) ? object : nullptr;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_the_programs(const link_map& object) {
    const std::string_view name = base_name(object.l_name);
    return std::ranges::none_of(
        std::array{"libcudaemu.", "libcudart", "libcuda.", "libcuda-", "libc.", "libstdc++.", "ld-linux", "_core."},
        [&](const char* ours) { return name.starts_with(ours); });
}

using Symbols = std::map<const char*, std::vector<Frame>>;

// addr2line answers with each address, then a function and a place for each frame that was inlined there.
void look_up(const link_map& object, const std::vector<const char*>& addresses, Symbols& symbols) {
    const std::string path = *object.l_name ? object.l_name : "/proc/" + std::to_string(getpid()) + "/exe";
    std::vector<std::string> command = {"addr2line", "-aifC", "-e", path};
    for (const char* address : addresses) command.push_back(hex(reinterpret_cast<uint64_t>(address) - object.l_addr));
    std::istringstream lines(output_of(command));
    size_t count = 0;
    for (std::string function, place; std::getline(lines, function);) {
        count += function.starts_with("0x");
        if (function.starts_with("0x") || count - 1 >= addresses.size() || !std::getline(lines, place)) continue;
        const size_t colon = place.rfind(':');
        const auto line = static_cast<unsigned>(std::strtoul(place.c_str() + colon + 1, nullptr, 10));
        if (function != "??" || line != 0)
            symbols[addresses[count - 1]].push_back({function, line ? place.substr(0, colon) : "", line});
    }
}

std::vector<Frame> symbolize(const std::vector<const char*>& addresses) {
    static std::mutex mutex;
    static Symbols& symbols = *new Symbols;
    std::map<const link_map*, std::vector<const char*>> wanted;
    for (const char* address : addresses)
        if (const link_map* object = object_at(address); object && is_the_programs(*object))
            wanted[object].push_back(address);
    const std::lock_guard lock(mutex);
    for (auto& [object, list] : wanted) {
        std::erase_if(list, [&](const char* address) { return !symbols.try_emplace(address).second; });
        if (!list.empty()) look_up(*object, list, symbols);
    }
    std::vector<Frame> frames;
    for (const char* address : addresses)
        if (const auto found = symbols.find(address); found != symbols.end())
            frames.insert(frames.end(), found->second.begin(), found->second.end());
    return frames;
}

std::vector<void*> return_addresses() {
    std::vector<void*> addresses(kMostAddresses);
    addresses.resize(backtrace(addresses.data(), kMostAddresses));
    return addresses;
}

}  // namespace

bool is_in_library(const Frame& frame) {
    return std::ranges::any_of(std::array{"/cccl/", "/include/cub/", "/include/thrust/"},
                               [&](const char* folder) { return frame.file.find(folder) != frame.file.npos; });
}

void set_stack_source(StackSource source) { stack_source = source; }

HostStack HostStack::here() {
    HostStack stack;
    if (const StackSource source = stack_source) stack.interpreted_ = source();
    if (stack.is_interpreted()) return stack;
    // A return address may belong to the line after the call.
    for (void* address : return_addresses()) stack.addresses_.push_back(static_cast<const char*>(address) - 1);
    return stack;
}

HostStack HostStack::interrupted_at(void* address) {
    HostStack stack;
    for (void* found : return_addresses())
        if (found == address || !stack.addresses_.empty())
            stack.addresses_.push_back(static_cast<const char*>(found) - (found != address));
    return stack;
}

std::vector<Frame> HostStack::frames() const {
    if (is_interpreted()) return engine::parse_frames(interpreted_);
    std::vector<Frame> frames = symbolize(addresses_);
    // nvcc makes a launch into a host function with the kernel's name, which calls a stub.
    const auto stub = std::ranges::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
        return frame.function.find("__device_stub_") != std::string::npos;
    });
    if (stub != frames.rend() && stub.base() != frames.end()) frames.erase(frames.begin(), stub.base() + 1);
    std::erase_if(frames, [](const Frame& frame) {
        return base_name(frame.file).starts_with("cuda_runtime") || frame.function == "_start" || is_in_library(frame);
    });
    return frames;
}

}  // namespace cudaemu::checks
