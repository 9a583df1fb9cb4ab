import functools
import re
from pathlib import Path

import pytest

import cudaemu

PROGRAMS = Path(__file__).parent.parent / "programs" / "functions"


@pytest.fixture(autouse=True)
def h100():
    """The recordings are an H100's."""
    previous = cudaemu.use_device("h100")
    yield
    cudaemu.cudaDeviceReset()
    cudaemu.reset_function_attributes()
    cudaemu.use_device(previous.name)


@pytest.fixture(scope="session")
def program():
    """The kernels of a recorded program. The tests expect the figures in the .out file beside it."""

    @functools.cache
    def load(name):
        source = PROGRAMS / f"{name}.cu"
        flags = re.search(r"^// nvcc:(.*)$", source.read_text(), re.MULTILINE)
        return cudaemu.compile(source, flags[1].split() if flags else [], compiler="nvcc")

    return load


@pytest.fixture
def status():
    """Calls a function, and gives the name of the status that a C program would get."""

    def call(function, *arguments, **keywords):
        try:
            function(*arguments, **keywords)
        except cudaemu.CudaError as error:
            return error.code.name
        return "cudaSuccess"

    return call
