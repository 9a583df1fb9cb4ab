"""The variables that are declared outside functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from cudaemu.compiler.layout import names_used
from cudaemu.ptx import syntax
from cudaemu.ptx.dwarf import Entry
from cudaemu.ptx.linker import LOCAL_SEPARATOR


def find_symbol(module: syntax.Module, name: str, user: syntax.Function) -> str | None:
    """The variable of this name in global or const memory. Linking may have renamed it, but so it has in `user`."""
    if name in module.symbols:
        return name
    renamed = (each for each in names_used(user) if each.startswith(name + LOCAL_SEPARATOR))
    return next((each for each in renamed if each in module.symbols), None)


def _symbol(variable: Entry) -> str:
    return str(variable.get("location")[0].place.name)


class FileScope:
    def __init__(self, module: syntax.Module) -> None:
        self._module = module
        files = dict.fromkeys(function.debug_info for function in module.functions.values())
        entries = (entry for file in files if file for entry in file.entries.children)
        variables = [entry for entry in entries if entry.tag == "variable" and entry.get("location")]
        uses = Counter(variable.get("name") for variable in variables)
        self._ambiguous = [variable for variable in variables if uses[variable.get("name")] > 1]
        self._unique = [variable for variable in variables if uses[variable.get("name")] == 1]

    def as_globals(self) -> Iterator[tuple[Entry, str]]:
        """Those that are one thing wherever gdb has stopped, with their symbols."""
        return ((variable, _symbol(variable)) for variable in self._unique if _symbol(variable) in self._module.symbols)

    def as_locals(self, function: syntax.Function, entry: Entry) -> list[Entry]:
        """The others that `function` can see: shared ones, and of several with one name, the one that it uses."""
        used = {name.partition(LOCAL_SEPARATOR)[0] for name in names_used(function)} if self._ambiguous else set()
        found = [variable for variable in self._unique if _symbol(variable) not in self._module.symbols]
        found += [variable for variable in self._ambiguous if _symbol(variable) in used]
        found = [variable for variable in found if variable.parent is entry.parent]
        uses = Counter(variable.get("name") for variable in (*found, *entry.children))
        return [variable for variable in found if uses[variable.get("name")] == 1]
