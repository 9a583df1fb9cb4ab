// The two signals that cudaemu listens to. Both go on to the handler that the program had.
#pragma once

namespace cudaemu {

// Makes sure that SIGINT calls `action` first, if the program handles that signal. Programs replace their handlers
// (Jupyter does for each cell), so call this before each wait.
void chain_interrupt_handler(void (*action)());

// From now on, host code that dereferences a device pointer is told why it crashes.
void explain_host_dereferences();

}  // namespace cudaemu
