"""The statements between a function's braces."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from cudaemu.ptx import declarations, expressions
from cudaemu.ptx.debug_info import LOC, DebugInfo, Locations
from cudaemu.ptx.errors import InvalidPtx, PtxError, UnsupportedPtx
from cudaemu.ptx.limits import MAX_NESTING
from cudaemu.ptx.operands import OperandReader, RegisterType, Scope
from cudaemu.ptx.scanner import NAME, STRING, Scanner, quote
from cudaemu.ptx.syntax import Body, Instruction, Label, Location, Prototype, Register, Symbol, Variable
from cudaemu.ptx.vocabulary import LATEST_KNOWN_VERSION, OPCODES

_STATEMENT = re.compile(
    rf"""(\s*+)(?:
        \.loc\s++({LOC})
      | ({NAME})\s*+:(?:(\s*+\.(?:callprototype|branchtargets|calltargets)[^;]*+);)?
      | (?:@\s*+(!?\s*+{NAME})\s++)?([a-z][A-Za-z0-9_.:]*+)([^;]*+);
      | ([{{}}])
      | (\.(?:[^;"]|{STRING})*+);
      | (\S(?s:.*+))
    )""",
    re.VERBOSE,
)
_Statement = tuple[str, ...]  # The groups of _STATEMENT.
_ROUNDINGS = frozenset({"rn", "rz", "rm", "rp"})


def parse_body(
    text: str,
    line: int,
    parameters: tuple[Variable, ...],
    file_scope: Scope,
    debug_info: DebugInfo,
    version: tuple[int, int],
) -> Body:
    """`text` lies between the braces, and starts on `line`. `parameters` has the function's results too."""
    return _BodyParser(parameters, file_scope, debug_info, version).parse(text, line)


class _BodyParser:
    def __init__(
        self, parameters: tuple[Variable, ...], file_scope: Scope, debug_info: DebugInfo, version: tuple[int, int]
    ) -> None:
        self._reader = OperandReader(Scope(file_scope))
        self._locations = Locations(debug_info)
        self._version = version
        self._statements: list[Instruction | Label] = []
        self._variables: dict[str, Variable] = {}
        self._targets: dict[str, tuple[str, ...]] = {}
        self._prototypes: dict[str, Prototype] = {}
        self._mnemonics: dict[str, tuple[str, tuple[str, ...]]] = {}
        for parameter in parameters:
            if parameter.space == "reg":
                self._reader.scope.names[parameter.name] = RegisterType(parameter.type, parameter.count or 1)
                self._reader.resolve(parameter.name, 0)
            else:
                self._reader.scope.names[parameter.name] = parameter

    def parse(self, text: str, line: int) -> Body:
        reader = self._reader
        statements: list[_Statement] = _STATEMENT.findall(text.rstrip())
        scopes = iter(self._scopes_with_labels(statements, line))
        location = None
        for space, loc, label, definition, guard, mnemonic, operands, brace, directive, junk in statements:
            line += space.count("\n")
            if mnemonic:
                self._instruction(guard, mnemonic, operands, line, location)
                line += operands.count("\n")
            elif loc:
                location = self._locations.read(loc)
                line += loc.count("\n")
            elif definition:
                self._definition(label + reader.scope.suffix, Scanner(definition, line))
                line += definition.count("\n")
            elif label:
                self._statements.append(Label(label + reader.scope.suffix))
            elif brace:
                reader.scope = next(scopes)
            elif directive:
                self._directive(Scanner(directive, line))
                line += directive.count("\n")
            else:
                raise InvalidPtx(f"cannot read the statement {quote(junk.splitlines()[0])}", line)
        return Body(tuple(self._statements), reader.registers, self._variables, self._targets, self._prototypes)

    def _scopes_with_labels(self, statements: list[_Statement], first_line: int) -> list[Scope]:
        """The scope that follows each brace. Labels are declared in advance, since branches go forwards too."""
        stack = [self._reader.scope]
        scopes: list[Scope] = []
        for index, statement in enumerate(statements):
            label, brace = statement[2], statement[7]
            try:
                if label:
                    stack[-1].declare(label, None, 0)
                elif brace:
                    stack = [*stack, Scope(stack[-1], f"#{len(scopes)}")] if brace == "{" else stack[:-1]
                    if not 0 < len(stack) <= MAX_NESTING:
                        raise InvalidPtx(f"braces are unbalanced, or nested more than {MAX_NESTING} deep")
                    scopes.append(stack[-1])
            except InvalidPtx as error:
                newlines = sum(part.count("\n") for earlier in statements[: index + 1] for part in earlier)
                raise InvalidPtx(error.message, first_line + newlines) from None
        return scopes

    def _instruction(self, guard: str, mnemonic: str, text: str, line: int, location: Location | None) -> None:
        opcode, modifiers = self._mnemonics.get(mnemonic) or self._split_mnemonic(mnemonic, line)
        try:
            operands = self._reader.read(opcode, text.strip(), line)
            predicate = self._guard(guard, line) if guard else None
        except PtxError as error:
            raise type(error)(f"{error.message} in {quote(mnemonic + text)}", line) from None
        self._statements.append(Instruction(opcode, modifiers, operands, predicate, line, location))

    def _split_mnemonic(self, mnemonic: str, line: int) -> tuple[str, tuple[str, ...]]:
        opcode, *modifiers = mnemonic.split(".")
        if opcode not in OPCODES or "" in modifiers:
            error = UnsupportedPtx if self._version > LATEST_KNOWN_VERSION else InvalidPtx
            raise error(f"unknown instruction {quote(mnemonic)}", line)
        if self._version < (3, 2) and opcode == "mad" and "f32" in modifiers and _ROUNDINGS.isdisjoint(modifiers):
            modifiers.insert(0, "rn")  # ptxas demands it only from that version on.
        self._mnemonics[mnemonic] = opcode, tuple(modifiers)
        return self._mnemonics[mnemonic]

    def _guard(self, text: str, line: int) -> Register:
        (guard,) = self._reader.read("", text, line)
        if not isinstance(guard, Register) or self._reader.registers.get(guard.name) != "pred":
            raise InvalidPtx(f"the guard {quote(text)} is not a predicate", line)
        return guard

    def _definition(self, label: str, scanner: Scanner) -> None:
        """What a label names, where that is not a place in the code."""
        if scanner.take() == ".callprototype":
            results = declarations.parameters(scanner)
            scanner.expect("_")
            self._prototypes[label] = Prototype(results, declarations.parameters(scanner))
            return
        targets: list[str] = []
        while not targets or scanner.accept(","):
            for name in _expand_range(scanner):
                target = self._reader.resolve(name, scanner.line)
                if not isinstance(target, Symbol):
                    scanner.fail(f"{quote(name)} is not a label or function")
                targets.append(target.name)
        scanner.expect("")
        self._targets[label] = tuple(targets)

    def _directive(self, scanner: Scanner) -> None:
        scope = self._reader.scope
        if scanner.token == ".pragma":
            return
        if scanner.token == ".reg":
            self._registers(scanner)
        elif scanner.token in (".global", ".const", ".extern"):
            raise UnsupportedPtx(f"a {scanner.token} declaration inside a function", scanner.line)
        else:
            for variable in declarations.variables(scanner):
                scope.declare(variable.name, variable, scanner.line)
                unique = variable.name + scope.suffix
                self._variables[unique] = replace(variable, name=unique) if scope.suffix else variable
        scanner.expect("")

    def _registers(self, scanner: Scanner) -> None:
        scope = self._reader.scope
        common = declarations.qualifiers(scanner)
        register_type = RegisterType(common.type, common.vector)
        while True:
            name = scanner.name()
            if scanner.accept("<"):
                scope.ranges[name] = expressions.natural(scanner), register_type
                scope.operands.clear()
                scanner.expect(">")
            else:
                scope.declare(name, register_type, scanner.line)
            if not scanner.accept(","):
                return


def _expand_range(scanner: Scanner) -> Iterator[str]:
    """`name`, or `name<3>` for name0, name1 and name2."""
    name = scanner.name()
    if scanner.accept("<"):
        count = expressions.natural(scanner)
        scanner.expect(">")
        yield from (f"{name}{index}" for index in range(count))
    else:
        yield name
