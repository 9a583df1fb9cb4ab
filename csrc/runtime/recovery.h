// Python raises a fault and then carries on. The fault drops every thread's queued work, so each must hear of it once.
#pragma once

#include "runtime/error.h"

namespace cudaemu {

// This thread is about to queue work.
void note_queued_work();

// This thread has waited, for all of its work or only for some. Throws a fault that another thread has recovered from
// since that work was queued.
void confirm_queued_work(bool all);

// This thread is about to raise `error`. If that is the current context's fault, the context recovers.
void recover_from(const Error& error);

}  // namespace cudaemu
