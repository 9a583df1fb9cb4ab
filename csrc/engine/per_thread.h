// State that each thread has its own of, for types with a destructor.
//
// A thread_local one has two faults. Its first use takes the loader's lock, so a worker deadlocks against a library
// constructor that waits for a kernel. And the main thread destroys it before the program's own destructors run.
#pragma once

#include <pthread.h>

namespace cudaemu::engine {

// One for each type.
template <class State>
State& per_thread() {
    static const pthread_key_t key = [] {
        pthread_key_t created;
        pthread_key_create(&created, [](void* state) { delete static_cast<State*>(state); });
        return created;
    }();
    void* state = pthread_getspecific(key);
    if (state == nullptr) pthread_setspecific(key, state = new State);
    return *static_cast<State*>(state);
}

}  // namespace cudaemu::engine
