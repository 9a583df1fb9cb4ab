"""Algorithms on any directed graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def strong_components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components that `roots` reach, in topological order. Path-based, with no recursion."""
    components: list[list[Node]] = []
    position: dict[Node, int] = {}  # In `open_nodes`; -1 once in a component.
    open_nodes: list[Node] = []
    boundaries: list[int] = []
    path: list[tuple[int, Iterator[Node]]] = [(-1, iter(roots))]
    while path:
        start, remaining = path[-1]
        for node in remaining:
            if node not in position:
                position[node] = len(open_nodes)
                boundaries.append(len(open_nodes))
                path.append((len(open_nodes), iter(successors(node))))
                open_nodes.append(node)
                break
            while position[node] >= 0 and position[node] < boundaries[-1]:
                boundaries.pop()
        else:
            path.pop()
            if boundaries and boundaries[-1] == start:
                boundaries.pop()
                components.append(open_nodes[start:])
                position.update(dict.fromkeys(open_nodes[start:], -1))
                del open_nodes[start:]
    return components[::-1]


def members(bits: int) -> Iterator[int]:
    """The numbers in a set that is held as an integer, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
