"""The source's types, scopes and variables, as LLVM debug metadata."""

from __future__ import annotations

import re
from itertools import count

from cudaemu.compiler.debugging.source import Level, Position
from cudaemu.compiler.llvm import Unit
from cudaemu.ptx.dwarf import QUALIFIERS, Entry, unqualified

_FIRST_NUMBER = 1 << 24  # Clear of the numbers that Unit gives out.
_POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type")
_RECORDS = ("structure_type", "class_type", "union_type")
_TYPES = ("base_type", "array_type", "enumeration_type", *_POINTERS, *QUALIFIERS, *_RECORDS)
_MODULE_FLAGS = {"Debug Info Version": 3, "Dwarf Version": 4}
_BASE_CLASS = "__b_"  # nvcc describes one as a member.
_UNSIGNED = 7


def quoted(text: str) -> str:
    return '"' + "".join(f"\\{byte:02x}" for byte in text.encode(errors="replace")) + '"'


def _plain_name(entry: Entry) -> str:
    """nvcc mangles the names of some types and enumerators. Those made only of identifiers give their last."""
    name = last = str(entry.get("name", ""))
    if not (prefix := re.match(r"_ZN?L?", name)):
        return name
    at = prefix.end()
    while length := re.match(r"[0-9]+", name[at:]):
        at += length.end() + int(length[0])
        last = name[at - int(length[0]) : at]
    return last if name[at:] in ("", "E") else name


def _size(entry: Entry | None) -> int:
    entry = unqualified(entry)
    if entry and entry.tag == "array_type":
        size = _size(entry.get("type"))
        for dimension in entry.children:
            size *= dimension.get("count", 0)
        return size
    return 0 if entry is None else 8 if entry.tag in _POINTERS else int(entry.get("byte_size", 0))


class Metadata:
    def __init__(self, unit: Unit, main_file: str) -> None:
        self._unit = unit
        self._numbers = count(_FIRST_NUMBER)
        self._types: dict[Entry, str] = {}
        self._undescribed: list[Entry] = []
        self._scopes: dict[Entry, str] = {}
        self._calls: dict[Level, str] = {}
        self._globals: list[str] = []
        self._main_file = self._file(main_file)
        self._compile_unit = self._new_name()
        self._signature = unit.metadata("!DISubroutineType(types: !{null})")
        self.scheduler = self._subprogram('name: "cudaemu_run_blocks"', self._main_file, 0)
        self.index_type = self._index_type()

    def _new_name(self) -> str:
        return f"!{next(self._numbers)}"

    def _define(self, text: str, name: str = "") -> str:
        name = name or self._new_name()
        self._unit.definitions.append(f"{name} = {text}")
        return name

    def _list(self, items: list[str]) -> str:
        return self._unit.metadata(f"!{{{', '.join(items)}}}")

    def _file(self, path: str) -> str:
        return self._unit.metadata(f'!DIFile(filename: {quoted(path)}, directory: "")')

    def finish(self) -> None:
        while self._undescribed:
            entry = self._undescribed.pop()
            self._define(self._describe(entry), self._types[entry])
        fields = f"file: {self._main_file}, emissionKind: FullDebug, globals: {self._list(self._globals)}"
        self._define(f"distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, {fields})", self._compile_unit)
        flags = [self._list(["i32 2", f'!"{name}"', f"i32 {value}"]) for name, value in _MODULE_FLAGS.items()]
        self._define(f"!{{{', '.join(flags)}}}", "!llvm.module.flags")
        self._define(f"!{{{self._compile_unit}}}", "!llvm.dbg.cu")

    # Types.

    def type(self, entry: Entry | None) -> str:
        """Types may refer to each other without end, so each gets its name now and its text in `finish`."""
        if entry is None or entry.tag not in _TYPES:
            return "null"
        if entry not in self._types:
            self._types[entry] = self._new_name()
            self._undescribed.append(entry)
        return self._types[entry]

    def _describe(self, entry: Entry) -> str:
        named, size = f"name: {quoted(_plain_name(entry))}", f"size: {8 * _size(entry)}"
        tag, base = f"tag: DW_TAG_{entry.tag}", f"baseType: {self.type(entry.get('type'))}"
        if entry.tag == "base_type":
            return f"!DIBasicType({named}, {size}, encoding: {entry.get('encoding', _UNSIGNED)})"
        if entry.tag in _POINTERS:
            return f"!DIDerivedType({tag}, {base}, {size})"
        if entry.tag in QUALIFIERS:
            return f"!DIDerivedType({tag}, {named}, {base})"
        if entry.tag == "array_type":
            parts = [f"!DISubrange(count: {each.get('count') or -1})" for each in entry.children]
        elif entry.tag == "enumeration_type":
            values = (each for each in entry.children if each.tag == "enumerator")
            parts = [f"!DIEnumerator(name: {quoted(_plain_name(v))}, value: {v.get('const_value')})" for v in values]
        else:
            parts = [self._member(each) for each in entry.children if each.tag in ("member", "inheritance")]
        return f"distinct !DICompositeType({tag}, {named}, {base}, {size}, elements: {self._list(parts)})"

    def _member(self, member: Entry) -> str:
        name, offset, size = (
            member.get("name", ""),
            8 * member.get("data_member_location", 0),
            _size(member.get("type")),
        )
        common = f"scope: {self.type(member.parent)}, baseType: {self.type(member.get('type'))}"
        if member.tag == "inheritance" or name.startswith(_BASE_CLASS):
            return f"!DIDerivedType(tag: DW_TAG_inheritance, {common}, offset: {offset}, flags: DIFlagPublic)"
        place = f"size: {8 * size}, offset: {offset}"
        if bits := member.get("bit_size"):
            low = offset + 8 * member.get("byte_size", size) - member.get("bit_offset", 0) - bits
            place = f"size: {bits}, offset: {low}, flags: DIFlagBitField, extraData: i64 {offset}"
        return f"!DIDerivedType(tag: DW_TAG_member, name: {quoted(name)}, {common}, {place})"

    def _index_type(self) -> str:
        unsigned = Entry("base_type", None, {"name": "unsigned int", "byte_size": 4})
        index = Entry("structure_type", None, {"name": "uint3", "byte_size": 12})
        for number, axis in enumerate("xyz"):
            index.children.append(
                Entry("member", index, {"name": axis, "type": unsigned, "data_member_location": 4 * number})
            )
        return self.type(index)

    # Scopes and locations.

    def _subprogram(self, names: str, file: str, line: int) -> str:
        fields = f"scope: {file}, file: {file}, line: {line}, type: {self._signature}, unit: {self._compile_unit}"
        return self._define(
            f"distinct !DISubprogram({names}, {fields}, spFlags: DISPFlagDefinition | DISPFlagLocalToUnit)"
        )

    def scope(self, level: Level) -> str:
        entry = level.entry
        if entry not in self._scopes:
            if level.parent:
                self._scopes[entry] = self._define(f"distinct !DILexicalBlock(scope: {self.scope(level.parent)})")
            else:
                names, mangled = f"name: {quoted(entry.get('name', ''))}", entry.get("linkage_name", "")
                if "_INTERNAL_" not in mangled:  # That is nvcc's namespace for what is static.
                    names += f", linkageName: {quoted(mangled)}"
                file = self._file(level.files.get(entry.get("decl_file"), ""))
                self._scopes[entry] = self._subprogram(names, file, entry.get("decl_line", 0))
        return self._scopes[entry]

    def _call(self, level: Level) -> str:
        while level.parent:
            level = level.parent
        if level not in self._calls:
            self._calls[level] = self._define(f"distinct {self._spell(level.call)}")
        return self._calls[level]

    def _spell(self, position: Position | None) -> str:
        if position is None:
            return f"!DILocation(line: 0, scope: {self.scheduler})"
        scope = self.scope(position.level)
        if position.file:
            file = self._file(position.file)
            scope = self._unit.metadata(f"!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)")
        return f"!DILocation(line: {position.line}, scope: {scope}, inlinedAt: {self._call(position.level)})"

    def location(self, position: Position | None) -> str:
        """None is outside every thread."""
        return self._unit.metadata(self._spell(position))

    # Variables.

    def local(self, level: Level, name: str, type: str, argument: int = 0) -> str:
        """`argument` counts from 1."""
        fields = f"name: {quoted(name)}, arg: {argument}, scope: {self.scope(level)}, type: {type}"
        return self._unit.metadata(f"!DILocalVariable({fields})")

    def global_behind_pointer(self, variable: Entry) -> str:
        name, type = quoted(_plain_name(variable)), self.type(variable.get("type"))
        fields = f"name: {name}, scope: {self._compile_unit}, type: {type}"
        described = self._define(f"distinct !DIGlobalVariable({fields}, isLocal: true, isDefinition: true)")
        self._globals.append(
            self._define(f"!DIGlobalVariableExpression(var: {described}, expr: !DIExpression(DW_OP_deref))")
        )
        return self._globals[-1]
