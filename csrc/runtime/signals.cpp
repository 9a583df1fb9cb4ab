#include "runtime/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <string_view>

#include "checks/checker.h"
#include "runtime/memory.h"

namespace cudaemu {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

struct sigaction previous_interrupt, previous_fault;
std::atomic<void (*)()> interrupt_action;

bool is_function(const struct sigaction& action) {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void call(const struct sigaction& action, int signal, siginfo_t* info, void* state) {
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, state);
    else
        action.sa_handler(signal);
}

void put_in_front(int signal, struct sigaction action, Handler handler) {
    action.sa_sigaction = handler;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
}

void on_interrupt(int signal, siginfo_t* info, void* state) {
    // The program's handler comes first, so that a wait which we end finds the signal already noted.
    call(previous_interrupt, signal, info, state);
    interrupt_action.load()();
}

void on_fault(int signal, siginfo_t* info, void* state) {
    constexpr std::string_view message =
        "cudaemu: host-access: host code dereferenced a device pointer, which crashes with a GPU too\n"
        "  Copy the data with cudaMemcpy, or allocate it with cudaMallocManaged.\n";
    const bool from_an_access = info->si_code > 0;
    if (from_an_access && checks::handle_host_fault(address_of(info->si_addr), state)) return;
    if (from_an_access && is_device_address(address_of(info->si_addr))) {
        [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
    }
    if (is_function(previous_fault)) return call(previous_fault, signal, info, state);
    sigaction(signal, &previous_fault, nullptr);
    if (!from_an_access) raise(signal);  // An access faults again by itself.
}

}  // namespace

void chain_interrupt_handler(void (*action)()) {
    struct sigaction current;
    const auto needs_chaining = [&] {
        sigaction(SIGINT, nullptr, &current);
        return is_function(current) && current.sa_sigaction != on_interrupt;
    };
    if (!needs_chaining()) return;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (!needs_chaining()) return;
    interrupt_action = action;
    previous_interrupt = current;
    put_in_front(SIGINT, current, on_interrupt);
}

void explain_host_dereferences() {
    sigaction(SIGSEGV, nullptr, &previous_fault);
    put_in_front(SIGSEGV, previous_fault, on_fault);
}

}  // namespace cudaemu
