"""The Python facade over the runtime."""
