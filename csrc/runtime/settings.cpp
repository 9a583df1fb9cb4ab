#include "runtime/settings.h"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>

#include "runtime/context.h"
#include "runtime/error.h"

namespace cudaemu {
namespace {

constexpr unsigned kMaxThreads = 1024;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

[[noreturn]] void refuse(const char* name, const std::string& expected) {
    fail_at_exit();
    throw Error(cudaErrorInitializationError, name + (" must be " + expected) + ", not '" + variable(name) + "'");
}

unsigned count_from(const char* name, unsigned otherwise, unsigned most) {
    const std::string text = variable(name);
    if (text.empty()) return otherwise;
    unsigned count = 0;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most)
        refuse(name, "a number from 1 to " + std::to_string(most));
    return count;
}

unsigned usable_cpus() {
    cpu_set_t allowed;
    const unsigned cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs();
    // A container sees every CPU of its host, but is throttled if it uses more than its quota.
    unsigned quota = 0, period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) return std::min(cpus, (quota - 1) / period + 1);
    return cpus;
}

uint64_t usable_memory() {
    struct sysinfo machine;
    sysinfo(&machine);
    const uint64_t installed = (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
    uint64_t quota = 0;
    return std::ifstream("/sys/fs/cgroup/memory.max") >> quota ? std::min(installed, quota) : installed;
}

}  // namespace

unsigned thread_count() {
    static const unsigned count = count_from("CUDAEMU_THREADS", usable_cpus(), kMaxThreads);
    return count;
}

int device_count() {
    static const int count = count_from("CUDAEMU_DEVICE_COUNT", 1, kMaxDevices);
    return count;
}

bool padded_bounds() {
    static const bool padded = [] {
        const std::string mode = variable("CUDAEMU_BOUNDS");
        if (!mode.empty() && mode != "exact" && mode != "padded") refuse("CUDAEMU_BOUNDS", "'exact' or 'padded'");
        return mode == "padded";
    }();
    return padded;
}

uint64_t host_memory() {
    static const uint64_t bytes = usable_memory();
    return bytes;
}

}  // namespace cudaemu
