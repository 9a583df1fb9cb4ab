"""Finds a kernel or variable by any name that a person would call it."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from cudaemu import _core
from cudaemu.api.cxx_types import split_signature


class MissingName(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it.


def readable(symbol: str) -> str:
    """A PTX name as its source has it, with its parameters if it is a C++ function."""
    return re.sub(r"\(anonymous namespace\)::|_INTERNAL_\w+::", "", _core.demangle(symbol))


def source_name(symbol: str) -> str:
    """The same without parameters or result: `fold<float>`."""
    return split_signature(readable(symbol))[0]


class NameIndex:
    """The symbols of one kind in a module, by PTX name, source name, signature or an expression given to `compile`."""

    def __init__(self, kind: str, symbols: Iterable[str], lowered: Mapping[str, str]) -> None:
        self._kind = kind
        self.symbols = dict.fromkeys(symbols)
        self._lowered = {_squeeze(name): symbol for name, symbol in lowered.items() if symbol in self.symbols}
        self._by_spelling: dict[str, dict[str, None]] = defaultdict(dict)
        for symbol in self.symbols:
            signature = readable(symbol)
            name, parameters = split_signature(signature)
            listed = f"{name}({', '.join(parameters)})" if parameters is not None else name
            for spelling in (signature, listed, name, name.partition("<")[0]):
                self._by_spelling[_squeeze(spelling)][symbol] = None

    def matches(self, name: str) -> list[str]:
        if name in self.symbols:
            return [name]
        spelling = _squeeze(name)
        return [self._lowered[spelling]] if spelling in self._lowered else list(self._by_spelling.get(spelling, ()))

    def find(self, name: str) -> str:
        if not isinstance(name, str):
            raise TypeError(f"a {self._kind} is found by its name, not by {name!r}")
        match self.matches(name):
            case [symbol]:
                return symbol
            case []:
                raise MissingName(self._explain_absence(name))
            case several:
                choices = "".join(f"\n  {readable(symbol)}" for symbol in several)
                raise MissingName(f"{name!r} could be any of these, so give the signature:{choices}")

    def _explain_absence(self, name: str) -> str:
        names = sorted({source_name(symbol) for symbol in self.symbols})
        listed = difflib.get_close_matches(name, names, n=10, cutoff=0)
        text = f"the module has no {self._kind} {name!r}; it has {', '.join(listed) or 'none'}"
        text += "..." * (len(listed) < len(names))
        return f"{text}. To instantiate a template, pass names=[{name!r}] to compile" if "<" in name else text


def _squeeze(name: str) -> str:
    """One spelling for `f(const float *x)` and `f(float const*x)`, as far as spaces and `const` go."""
    name = re.sub(r"\bconst\s+([\w:]+(?:\s+(?!const\b)\w+)*)", r"\1 const", name.removeprefix("&"))
    return re.sub(r"\s+", "", re.sub(r"\bunsigned\b(?!\s+(?:int|char|short|long)\b)", "unsigned int", name))
