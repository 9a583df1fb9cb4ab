"""Show what the cache of compiled programs and kernels holds, or clear it."""

from __future__ import annotations

import argparse
from collections import defaultdict

from cudaemu import cache


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("cudaemu cache", description=__doc__)
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    parser.add_argument("--clear", dest="clear", action="store_true", help="the same as `clear`")
    options = parser.parse_args(arguments)
    entries = list(cache.entries())
    if options.clear or options.action == "clear":
        for entry in entries:
            cache.remove(entry)
        print(f"removed {_amount(entries)} from {cache.directory()}")
        return 0
    sections = defaultdict(list)
    for entry in entries:
        sections[entry.path.parent.name].append(entry)
    print(cache.directory())
    for name, members in sorted(sections.items()):
        print(f"  {name:<10}{_amount(members)}")
    print(f"  {'total':<10}{_amount(entries)}, of at most {cache.limit() >> 20} MiB")
    return 0


def _amount(entries: list[cache.Entry]) -> str:
    noun = "entry" if len(entries) == 1 else "entries"
    return f"{len(entries)} {noun}, {sum(entry.size for entry in entries) / 2**20:.1f} MiB"
