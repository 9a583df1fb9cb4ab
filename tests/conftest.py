import os
import subprocess
import sys

import pytest


def pytest_configure(config):
    # Keep the tests' builds out of the user's own cache.
    os.environ.setdefault("CUDAEMU_CACHE_DIR", str(config.rootpath / "build" / "test-cache"))


@pytest.fixture(scope="session")
def cli():
    """Runs the `cudaemu` command, with keywords as environment variables, and returns the finished process."""

    def run(*arguments, cwd=None, timeout=300, **variables):
        command = [sys.executable, "-m", "cudaemu", *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return subprocess.run(
            command, cwd=cwd, env=environment, timeout=timeout, capture_output=True, text=True, errors="replace"
        )

    return run
