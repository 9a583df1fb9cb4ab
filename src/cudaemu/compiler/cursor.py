"""Builds a graph block by block, with named variables in place of SSA values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from cudaemu.compiler.effects import Failure
from cudaemu.compiler.folding import constant
from cudaemu.compiler.ssa import Block, Site, Value


class Cursor:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.start(Block())

    def start(self, block: Block) -> None:
        self.blocks.append(block)
        self.reopen(block)

    def reopen(self, block: Block) -> None:
        self.block = block
        self._read: dict[str, Value] = {}

    def get(self, name: str, type: str) -> Value:
        value = self.block.variables.get(name) or self._read.get(name)
        if value is None:
            value = self._read[name] = self.block.place(Value("get", type, (), name))
        return value

    def set(self, name: str, value: Value) -> None:
        self.block.variables[name] = self.block.place(value)

    def effect(self, site: Site, op: str, type: str, args: tuple[Value, ...] = (), detail: Any = None) -> Value:
        value = Value(op, type, args, detail)
        value.site = site
        return self.block.place(value)

    def parts(self, value: Value, types: Iterable[str]) -> list[Value]:
        return [self.block.place(Value("part", type, (value,), index)) for index, type in enumerate(types)]

    def enter(self, block: Block) -> None:
        """Fall through into `block`."""
        self.block.jump(block)
        self.start(block)

    def leave(self, *targets: Block) -> None:
        """End the block. What comes next is unreachable until a label."""
        self.block.jump(*targets)
        self.start(Block())

    def branch(self, condition: Value, target: Block) -> None:
        following = Block()
        self.block.jump(target, following, condition=condition)
        self.start(following)

    def fail(self, site: Site, failure: Failure, value: Value | None = None) -> None:
        self.effect(site, "fail", "void", (value or constant("i64", 0),), failure)
        self.leave()

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, end = Block(), Block()
        leader = self.block.leader
        self.block.jump(body, end, condition=condition)
        self.start(body)
        yield
        if self.block is body and not any(value.site for value in body.body):
            body.leader = end.leader = leader
        self.enter(end)

    @contextmanager
    def loop_while(self, test: Callable[[], Value]) -> Iterator[None]:
        """Repeat the `with` block for as long as `test()` gives a true value. State goes through `get` and `set`."""
        header = Block()
        self.enter(header)
        with self.when(test()):
            yield
            self.leave(header)
