"""The ways in which PTX is refused."""


class PtxError(Exception):
    """`line` counts from 1 in the PTX text, and is 0 where no single line is at fault."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message, line)
        self.message = message
        self.line = line

    def __str__(self) -> str:
        return f"{self.message} (PTX line {self.line})" if self.line else self.message


class InvalidPtx(PtxError):
    """PTX that a GPU's driver would refuse too."""


class UnsupportedPtx(PtxError):
    """Valid PTX that cudaemu cannot run."""


class UnsupportedVersion(InvalidPtx):
    """PTX of a future major version."""


class UndefinedSymbol(InvalidPtx):
    """PTX that uses a function or variable which none of its files defines."""
