"""Run real, unmodified CUDA on a CPU.

The public names are those of `cudaemu.api`. They load on first use, so that the command line and the compiler's
process don't pay for NumPy and the runtime.
"""

TYPE_CHECKING = False  # Importing typing would double the time that this import takes.

if TYPE_CHECKING:
    from cudaemu.api import *  # noqa: F403
else:

    def __getattr__(name):
        import importlib.util

        # `from cudaemu import cache` asks here before it imports the submodule.
        is_private = name.startswith("_") and name not in ("__all__", "__version__")
        if not is_private and name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}") is None:
            if name == "__version__":
                return importlib.import_module("importlib.metadata").version(__name__)
            api = importlib.import_module(f"{__name__}.api")
            globals().update({public: getattr(api, public) for public in [*api.__all__, "__all__"]})
            if name in globals():
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*__getattr__("__all__"), *globals()})


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext cudaemu` calls."""
    from cudaemu import jupyter

    jupyter.register(shell)
