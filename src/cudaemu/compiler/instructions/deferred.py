"""Operations that stay one value until the `expand` pass, which knows the target and which operands are constant.

Until then they are easy for other passes to recognise.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target


class Deferred:
    """Decorates `function(target, *operands, **options)`, which is then called without the target."""

    def __init__(self, function: Callable[..., Value]) -> None:
        self.function = function

    def __repr__(self) -> str:
        return self.function.__name__

    def __call__(self, *operands: Value, result: str = "", **options: Hashable) -> Value:
        """`result` is the type of the value, if not that of the first operand."""
        return Value("deferred", result or operands[0].type, operands, (self, *options.items()))

    def made(self, value: Value) -> bool:
        return value.op == "deferred" and value.detail[0] is self


class Numeric(Deferred):
    """One that takes its operands as numbers, so that all NaNs are alike. Their PTX type is f32, or option `type`."""


def options_of(value: Value) -> dict[str, Any]:
    return dict(value.detail[1:])


def expansion(value: Value, target: Target) -> Value:
    """What a deferred value stands for. It may hold more deferred values."""
    operation: Deferred = value.detail[0]
    return operation.function(target, *value.args, **options_of(value))
