#include "runtime/recovery.h"

#include "runtime/context.h"

namespace cudaemu {
namespace {

std::mutex mutex;
std::optional<Error> latest_fault;
std::atomic<uint64_t> recoveries = 0;

// How many there had been when this thread queued the oldest work that it has not confirmed.
thread_local std::optional<uint64_t> recoveries_before_work;

}  // namespace

void note_queued_work() {
    if (!recoveries_before_work) recoveries_before_work = recoveries;
}

void confirm_queued_work(bool all) {
    if (recoveries_before_work && *recoveries_before_work != recoveries) {
        const std::lock_guard lock(mutex);
        throw *latest_fault;
    }
    if (all) recoveries_before_work.reset();
}

void recover_from(const Error& error) {
    check_process();
    Context& context = current_context();
    const std::lock_guard lock(mutex);
    if (context.failed() && context.status() == error.code()) {
        latest_fault = error;
        ++recoveries;
        context.recover();
    }
    if (latest_fault && latest_fault->code() == error.code()) recoveries_before_work.reset();
}

}  // namespace cudaemu
