"""Tokens, for the parts of PTX that are too irregular for one regular expression."""

from __future__ import annotations

import re
from typing import NoReturn

from cudaemu.ptx.errors import InvalidPtx

NAME = r"[A-Za-z_$%][A-Za-z0-9_$]*+"
STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_NUMBER = r"0[xXbBfFdD][0-9a-fA-F]++U?|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?U?"
_TOKEN = re.compile(rf"\s*+({NAME}(?:\.\w++)?|{_NUMBER}|\.\w++|{STRING}|<<|>>|[<>=!]=|&&|\|\||\S|\Z)")
_STRING_OR_COMMENT = re.compile(rf"{STRING}|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
is_name = re.compile(NAME).fullmatch


def strip_comments(text: str) -> str:
    """Removes comments, and leaves everything else on its line."""

    def replace(match: re.Match[str]) -> str:
        found = match[0]
        return found if found[0] == '"' else "\n" * found.count("\n") or " "

    return _STRING_OR_COMMENT.sub(replace, text)


def quote(text: str) -> str:
    """A piece of PTX, shortened for a message."""
    text = " ".join(text[:400].split())
    return f"`{text}`" if len(text) <= 120 else f"`{text[:117]}...`"


class Scanner:
    """Walks over text without comments. `token` is the next one, or empty at the end."""

    def __init__(self, text: str, line: int = 1) -> None:
        self.text = text
        self._line = line
        self._counted = 0
        self.seek(0)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.text, position)
        assert match is not None
        self.token = match[1]
        self.start, self.end = match.span(1)

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.start)
        self._counted = self.start
        return self._line

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.seek(self.end)
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.unexpected(f"`{token}`" if token else "nothing more")

    def name(self) -> str:
        if not is_name(self.token):
            self.unexpected("a name")
        return self.take()

    def unexpected(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, but found {quote(self.token) if self.token else 'nothing'}")

    def fail(self, message: str) -> NoReturn:
        raise InvalidPtx(message, self.line)
