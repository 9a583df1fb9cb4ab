"""C++ types as the demangler spells them, and the NumPy dtypes that match them."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

_SCALARS = {
    "bool": "?",
    "char": "i1",
    "signed char": "i1",
    "unsigned char": "u1",
    "short": "i2",
    "unsigned short": "u2",
    "int": "i4",
    "unsigned int": "u4",
    "long": "i8",
    "unsigned long": "u8",
    "long long": "i8",
    "unsigned long long": "u8",
    "float": "f4",
    "double": "f8",
    "__half": "f2",
}
_VECTOR_STEMS = _SCALARS | {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8", "longlong": "i8"}
_VECTOR_STEMS |= {"ulonglong": "u8"}
_QUALIFIERS = re.compile(r" (?:const|volatile|restrict)\b")
_OPENING, _CLOSING = "(<[{", ")>]}"


class Numbers(NamedTuple):
    """A type that is `width` numbers of one dtype: `float` is one, and `float4` four."""

    dtype: np.dtype[Any]
    width: int = 1

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.width

    def matches(self, dtype: np.dtype[Any]) -> bool:
        """Whether an array of `dtype` reads correctly as these."""
        if dtype.names is not None:
            fields = [dtype[name].base for name in dtype.names]
            return dtype.itemsize == self.size and all(field == self.dtype for field in fields)
        if dtype.kind == "c":
            return self.width == 2 and self.dtype.kind == "f" and dtype.itemsize == self.size and dtype.isnative
        if dtype.kind in "Sb" and self.dtype.kind in "iu":
            return self.dtype.itemsize == 1
        return dtype == self.dtype


def numbers_in(type_: str) -> Numbers | None:
    """None for a type that only its program knows, such as a structure."""
    type_ = _QUALIFIERS.sub("", type_)
    if type_ in _SCALARS:
        return Numbers(np.dtype(_SCALARS[type_]))
    if type_ == "dim3":
        return Numbers(np.dtype(np.uint32), 3)
    if (vector := re.fullmatch(r"(\w+?)([1-4])(?:_16a|_32a)?", type_)) and vector[1] in _VECTOR_STEMS:
        return Numbers(np.dtype(_VECTOR_STEMS[vector[1]]), int(vector[2]))
    if complex_ := re.fullmatch(r"(?:\w+::)+complex<(float|double)>", type_):
        return Numbers(np.dtype(_SCALARS[complex_[1]]), 2)
    return Numbers(np.dtype(np.uint64)) if type_.endswith("*") or is_function_pointer(type_) else None


def pointee(type_: str) -> str | None:
    """The element type behind a pointer or reference to data; None for any other type."""
    type_ = _QUALIFIERS.sub("", type_)
    if match := re.fullmatch(r"(.*?) \([*&]\) (?:\[\d*\])+", type_):
        return match[1]
    if type_.endswith(")") and "(**)" in type_:
        return type_.replace("(**)", "(*)", 1)
    return type_[:-1] if type_.endswith(("*", "&")) else None


def is_function_pointer(type_: str) -> bool:
    return bool(re.search(r"\(\*\)\(.*\)$", _QUALIFIERS.sub("", type_)))


def array_shape(type_: str) -> tuple[str, tuple[int, ...]]:
    """Split `float [4][3]` into its element type and its shape, which is empty for a type that is no array."""
    match = re.search(r" ?((?:\[\d+\])+)(?=$|\)\()", type_)
    if match is None:
        return type_, ()
    return type_[: match.start()] + type_[match.end() :], tuple(map(int, re.findall(r"\d+", match[1])))


def split_signature(signature: str) -> tuple[str, list[str] | None]:
    """Split `void fold<float>(float*, int)` into `fold<float>` and its parameter types, if it has a list of them."""
    pieces = _split_outside_brackets(signature, "(")
    if not signature.endswith(")") or len(pieces) < 2:
        return signature, None
    head, parameters = "(".join(pieces[:-1]), pieces[-1][:-1]
    types = [type_.strip() for type_ in _split_outside_brackets(parameters, ",")] if parameters else []
    return _split_outside_brackets(head, " ")[-1], types


def template_argument(instance: str) -> str:
    """The `float [4]` of `probe<float [4]>`."""
    return instance[instance.index("<") + 1 : -1].strip()


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    pieces, start, depth = [], 0, 0
    for position, character in enumerate(text):
        if character == separator and depth == 0:
            pieces.append(text[start:position])
            start = position + 1
        depth += (character in _OPENING) - (character in _CLOSING)
    return [*pieces, text[start:]]
