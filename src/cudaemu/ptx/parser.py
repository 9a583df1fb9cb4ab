"""Reads a PTX file. Function bodies are only delimited here, and parsed when they are first needed."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from cudaemu.ptx import declarations, expressions
from cudaemu.ptx.body import parse_body
from cudaemu.ptx.debug_info import DebugInfo
from cudaemu.ptx.errors import InvalidPtx, UnsupportedPtx, UnsupportedVersion
from cudaemu.ptx.limits import MAX_INITIALISED_SIZE, MAX_TEXT_SIZE
from cudaemu.ptx.operands import Scope
from cudaemu.ptx.scanner import NAME, STRING, Scanner, quote, strip_comments
from cudaemu.ptx.syntax import Function, Module, Variable
from cudaemu.ptx.vocabulary import LATEST_KNOWN_VERSION

_BRACE = re.compile(rf"[{{}}]|{STRING}")
_MOVED_NAME = re.compile(rf"mov\.[bsu](?:32|64)\s++{NAME}\s*+,\s*+([A-Za-z_$][\w$]*+)")
_CALL_TARGETS = re.compile(r"\.calltargets([^;]*+)")
_FUNCTION_DIRECTIVES = {
    ".abi_preserve",
    ".abi_preserve_control",
    ".blocksareclusters",
    ".explicitcluster",
    ".maxclusterrank",
    ".maxnctapersm",
    ".maxnreg",
    ".maxntid",
    ".minnctapersm",
    ".noreturn",
    ".reqnctapercluster",
    ".reqntid",
}


def parse(text: str) -> Module:
    """Raises InvalidPtx or UnsupportedPtx, and so may the first use of each function's `body`."""
    if len(text) > MAX_TEXT_SIZE:
        raise InvalidPtx(f"the PTX is longer than the limit of {MAX_TEXT_SIZE} bytes")
    return _FileParser(strip_comments(text.removeprefix("\ufeff").rstrip("\0"))).parse()


class _FileParser:
    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text)
        self._scope = Scope(None)
        self._debug_info = DebugInfo()
        self._variables: dict[str, Variable] = {}
        self._functions: dict[str, Function] = {}
        self._aliases: list[tuple[str, str, int]] = []
        self._addressed: dict[str, int] = {}  # The names in initialisers, with their lines.
        self._initialised_size = 0
        self._version = self._read_version()

    def parse(self) -> Module:
        scanner = self._scanner
        scanner.expect(".target")
        targets = [scanner.name()]
        while scanner.accept(","):
            targets.append(scanner.name())
        target = next((name for name in targets if re.fullmatch(r"(sm|compute)_[0-9]{2,3}[af]?", name)), None)
        if target is None:
            scanner.fail(f"unknown target {quote(targets[0])}")
        # Without the directive, the ISA says 32 bits, but a 64-bit driver assembles for 64.
        if scanner.accept(".address_size") and expressions.natural(scanner) != 64:
            raise UnsupportedPtx("32-bit addresses: the PTX must have `.address_size 64`")
        while scanner.token:
            self._statement()
        self._resolve_aliases()
        return Module(self._version, target, "debug" in targets, self._variables, self._functions, self._taken())

    def _read_version(self) -> tuple[int, int]:
        self._scanner.expect(".version")
        match = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", self._scanner.token)
        if not match:
            self._scanner.unexpected("a version such as 9.0")
        if int(match[1]) > LATEST_KNOWN_VERSION[0]:
            raise UnsupportedVersion(f"PTX {match[0]} is newer than {LATEST_KNOWN_VERSION[0]}.x", self._scanner.line)
        self._scanner.take()
        return int(match[1]), int(match[2])

    def _statement(self) -> None:
        scanner = self._scanner
        linkage = scanner.take()[1:] if scanner.token in declarations.LINKAGES else ""
        if scanner.token in (".entry", ".func"):
            self._function(linkage)
        elif scanner.token in (".global", ".const", ".shared", ".local"):
            for variable in declarations.variables(scanner, linkage):
                self._add_variable(variable)
            scanner.expect(";")
        elif scanner.accept(".file"):
            self._file()
        elif scanner.accept(".section"):
            name = scanner.take()
            self._debug_info.sections[name] += self._braced()
        elif scanner.accept(".alias"):
            alias = scanner.name()
            scanner.expect(",")
            self._aliases.append((alias, scanner.name(), scanner.line))
            scanner.expect(";")
        elif scanner.accept(".pragma"):
            self._pragma()
        else:
            scanner.unexpected("a function, variable or directive")

    def _add_variable(self, variable: Variable) -> None:
        scanner = self._scanner
        earlier = self._variables.get(variable.name)
        if variable.name in self._functions or (earlier and "extern" not in (earlier.linkage, variable.linkage)):
            scanner.fail(f"{quote(variable.name)} is declared twice")
        self._initialised_size += len(variable.initial)
        if self._initialised_size > MAX_INITIALISED_SIZE:
            scanner.fail(f"the initialisers are larger than the limit of {MAX_INITIALISED_SIZE} bytes")
        for relocation in variable.relocations:
            self._addressed.setdefault(relocation.symbol.name, scanner.line)
        if not earlier or earlier.linkage == "extern":
            self._variables[variable.name] = self._scope.names[variable.name] = variable

    def _function(self, linkage: str) -> None:
        scanner = self._scanner
        is_kernel = scanner.take() == ".entry"
        if scanner.token == ".attribute":
            declarations.attributes(scanner)
        results = () if is_kernel else declarations.parameters(scanner)
        line = scanner.line
        name = scanner.name()
        parameters = declarations.parameters(scanner)
        directives = self._function_directives()
        body = None
        if not scanner.accept(";"):
            body_line = scanner.line
            body = partial(
                parse_body,
                self._braced(),
                body_line,
                results + parameters,
                self._scope,
                self._debug_info,
                self._version,
            )
        earlier = self._functions.get(name)
        if name in self._variables or (body and earlier and earlier.parse_body):
            raise InvalidPtx(f"{quote(name)} is defined twice", line)
        if body or not earlier:
            self._functions[name] = Function(
                name, is_kernel, linkage, results, parameters, directives, body, self._debug_info
            )
            self._scope.names[name] = None

    def _function_directives(self) -> dict[str, tuple[int, ...]]:
        scanner = self._scanner
        directives = {}
        while scanner.token not in ("{", ";"):
            if scanner.accept(".pragma"):
                self._pragma()
                continue
            if scanner.token not in _FUNCTION_DIRECTIVES:
                scanner.unexpected("`{`")
            name, values = scanner.take()[1:], list[int]()
            while scanner.accept(",") if values else scanner.token[:1].isdigit():
                values.append(expressions.natural(scanner))
                if len(values) > 3 or values[-1] >> 31:
                    scanner.fail(f"invalid values for `.{name}`")
            directives[name] = tuple(values)
        return directives

    def _braced(self) -> str:
        """Skips a pair of braces, and returns what is between them."""
        scanner = self._scanner
        if scanner.token != "{":
            scanner.unexpected("`{`")
        start, depth = scanner.end, 1
        for match in _BRACE.finditer(scanner.text, start):
            depth += (match[0] == "{") - (match[0] == "}")
            if depth == 0:
                scanner.seek(match.end())
                return scanner.text[start : match.start()]
        scanner.fail("this `{` is never closed")

    def _strings(self) -> list[str]:
        scanner = self._scanner
        if not scanner.token.startswith('"'):
            scanner.unexpected("a string")
        strings = []
        while scanner.token.startswith('"'):
            strings.append(scanner.take())
        return strings

    def _file(self) -> None:
        self._debug_info.add_file(expressions.natural(self._scanner), self._strings())
        while self._scanner.accept(","):  # Its time and size.
            expressions.natural(self._scanner)

    def _pragma(self) -> None:
        self._strings()
        while self._scanner.accept(","):
            self._strings()
        self._scanner.expect(";")

    def _resolve_aliases(self) -> None:
        for alias, name, line in self._aliases:
            declared, original = self._functions.get(alias), self._functions.get(name)
            if not declared or declared.parse_body or not original or not original.parse_body:
                raise InvalidPtx("`.alias` needs a declared function, then a defined one", line)
            self._functions[alias] = replace(original, name=alias, linkage=declared.linkage)

    def _taken(self) -> tuple[str, ...]:
        """The functions whose address is taken, found without parsing any body."""
        for name, line in self._addressed.items():
            variable = self._variables.get(name)
            if name not in self._functions and not (variable and variable.space in ("global", "const")):
                raise InvalidPtx(f"an initialiser names {quote(name)}, which is no function or global variable", line)
        text = self._scanner.text
        named = {*self._addressed, *_MOVED_NAME.findall(text)}
        named.update(name.strip() for targets in _CALL_TARGETS.findall(text) for name in targets.split(","))
        return tuple(name for name in self._functions if name in named)
