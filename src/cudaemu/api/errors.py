"""CUDA's status codes, and the exception that carries one."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NoReturn

from cudaemu import _core

_MESSAGES = {code: message for code, _, message in _core.error_table()}


class _RuntimeTable(enum.EnumType):
    """The metaclass of an enum whose members a type checker cannot see."""

    if TYPE_CHECKING:

        def __getattr__(cls, name: str) -> cudaError_t: ...


class cudaError_t(enum.IntEnum, metaclass=_RuntimeTable):
    """The status codes of the CUDA runtime API."""

    vars().update({name: code for code, name, _ in _core.error_table()})


def cudaGetErrorName(error: int) -> str:
    return cudaError_t(error).name


def cudaGetErrorString(error: int) -> str:
    return _MESSAGES[cudaError_t(error)]


class CudaError(RuntimeError):
    """The status that a GPU would give, as `code`, and an `explanation` that it would not."""

    def __init__(self, code: int, explanation: str = "") -> None:
        super().__init__(code, explanation)
        self.code = cudaError_t(code)
        self.explanation = explanation

    def __str__(self) -> str:
        return f"{self.code.name}: {cudaGetErrorString(self.code)}\n{self.explanation}".rstrip()


def raise_status(code: int, explanation: bytes) -> NoReturn:
    """The extension modules call this for each error of the runtime."""
    if (interruption := vars(_core.interruption).pop("error", None)) is not None:
        raise interruption
    raise CudaError(code, explanation.decode(errors="replace"))
