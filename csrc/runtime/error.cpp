#include "runtime/error.h"

#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <unordered_set>

#include "runtime/observer.h"

namespace cudaemu {
namespace {

constexpr ErrorInfo kErrors[] = {
#define CUDAEMU_ERROR(name, code, message) {name, #name, message},
#include "runtime/errors.def"
#undef CUDAEMU_ERROR
};
constexpr ErrorInfo kUnrecognized = {cudaErrorUnknown, "unrecognized error code", "unrecognized error code"};

constexpr size_t kRememberedExplanations = 4096;

std::atomic<pid_t> failing_process = 0;

// Registered at load, so that it runs after the program's own exit handlers.
const int exit_hook = on_exit(
    [](int status, void*) {
        for (Observer* observer : observers()) observer->exiting(status);
        if (status != 0 || failing_process != getpid()) return;
        std::fflush(nullptr);
        _exit(EXIT_FAILURE);
    },
    nullptr);

}  // namespace

std::span<const ErrorInfo> all_errors() { return kErrors; }

const ErrorInfo& error_info(cudaError_t code) {
    for (const ErrorInfo& info : kErrors)
        if (info.code == code) return info;
    return kUnrecognized;
}

const char* Error::what() const noexcept {
    return explanation_.empty() ? error_info(code_).message : explanation_.c_str();
}

void explain(std::string_view text) {
    constexpr std::string_view prefix = "cudaemu: ";
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
    if (text.empty()) return;

    static std::mutex mutex;
    static auto& written = *new std::unordered_set<size_t>;
    const std::lock_guard lock(mutex);
    if (written.size() == kRememberedExplanations) written.clear();
    if (written.insert(std::hash<std::string_view>{}(text)).second)
        std::fprintf(stderr, "cudaemu: %.*s\n", static_cast<int>(text.size()), text.data());
}

cudaError_t report_current_exception() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        if (dynamic_cast<const Failure*>(&error)) fail_at_exit();
        explain(error.explanation());
        return error.code();
    } catch (const std::bad_alloc&) {
        return cudaErrorMemoryAllocation;
    } catch (const std::exception& error) {
        fail_at_exit();
        explain(std::string("internal error: ") + error.what());
        return cudaErrorUnknown;
    }
}

void fail_at_exit() { failing_process = getpid(); }

std::string byte_count(uint64_t count) { return std::to_string(count) + (count == 1 ? " byte" : " bytes"); }

std::string hex(uint64_t value) {
    char text[19];
    std::snprintf(text, sizeof text, "0x%" PRIx64, value);
    return text;
}

}  // namespace cudaemu
