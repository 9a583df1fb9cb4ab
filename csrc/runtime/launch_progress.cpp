#include "runtime/launch_progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

#include "runtime/function_table.h"

namespace cudaemu {
namespace {

constexpr int64_t kQuiet = 2000, kInterval = 1000;
constexpr const char* kEraseLine = "\r\x1b[K";

int64_t now() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(time).count();
}

int terminal_width() {
    winsize size = {};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

}  // namespace

bool LaunchProgress::due() {
    const int64_t time = now();
    int64_t next = next_;
    if (time < next || !next_.compare_exchange_strong(next, time + (next ? kInterval : kQuiet))) return false;
    if (next == 0) start_ = time;
    return next != 0 && isatty(STDERR_FILENO);
}

void LaunchProgress::show(std::string_view kernel, uint64_t blocks_done, uint64_t blocks) {
    const std::string line = "cudaemu: " + std::to_string((now() - start_) / 1000) + " s, block " +
                             std::to_string(blocks_done) + " of " + std::to_string(blocks) + " in " + demangle(kernel);
    shown_ = true;
    // A line that wrapped could not be erased.
    std::fprintf(stderr, "%s%.*s", kEraseLine, terminal_width() - 1, line.c_str());
}

void LaunchProgress::erase() {
    if (shown_) std::fputs(kEraseLine, stderr);
}

}  // namespace cudaemu
