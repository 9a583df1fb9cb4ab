"""What goes wrong in a build."""


class CompileError(Exception):
    """The source does not compile. The text is the compiler's message."""


class ToolchainError(RuntimeError):
    """A compiler is missing, or cannot be run as asked."""
