"""What the compiler finds out about a kernel for the checker."""
