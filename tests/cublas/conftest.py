import ctypes

import numpy as np
import pytest

import cudaemu
from cudaemu.toolchain.toolkit import emulated_libraries


class Library:
    """Calls an entry point by its name after the prefix, and returns its status.

    A Python integer is 64 bits, which serves for any width. NumPy's values are passed by address.
    """

    def __init__(self, name):
        self.library, self.prefix = ctypes.CDLL(str(emulated_libraries() / f"lib{name}.so.13")), name

    def status(self, name, *arguments):
        return getattr(self.library, self.prefix + name)(*map(self.convert, arguments))

    def create(self, name, *arguments):
        created = np.zeros(1, np.int64)
        assert self.status(name, created, *arguments) == 0
        return int(created[0])

    def __call__(self, name, *arguments):
        assert self.status(name, self.handle, *arguments) == 0

    @staticmethod
    def convert(argument):
        if isinstance(argument, np.generic | np.ndarray):
            return np.asarray(argument).ctypes.data_as(ctypes.c_void_p)
        return ctypes.c_int64(argument.address if isinstance(argument, cudaemu.DeviceArray) else argument)


@pytest.fixture
def blas():
    library = Library("cublas")
    library.handle = library.create("Create_v2")
    yield library
    library("Destroy_v2")


@pytest.fixture
def light():
    library = Library("cublasLt")
    library.handle = library.create("Create")
    yield library
    library("Destroy")
