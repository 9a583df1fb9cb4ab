#include "runtime/threading.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <thread>

namespace cudaemu {

void Bell::wake() {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void Bell::sleep(uint32_t rings, Clock::duration limit) {
    const auto nanoseconds = std::chrono::nanoseconds(limit).count();
    const timespec timeout = {nanoseconds / std::nano::den, nanoseconds % std::nano::den};
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, rings, nanoseconds ? &timeout : nullptr, nullptr, 0);
}

void start_thread(const char* name, std::function<void()> body) {
    std::thread([name, body = std::move(body)] {
        sigset_t signals;
        sigfillset(&signals);
        for (int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF}) sigdelset(&signals, own);
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        pthread_setname_np(pthread_self(), name);
        body();
    }).detach();
}

}  // namespace cudaemu
