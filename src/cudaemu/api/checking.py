"""The checker, for a stretch of a Python program."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from cudaemu import _checks, _core


class Finding(NamedTuple):
    """One bug. `parties` are the accesses and calls involved, as in the JSON file, and `report` is the whole text."""

    kind: str
    summary: str
    parties: list[dict[str, Any]]
    report: str


class CheckError(RuntimeError):
    """The checker has `findings`."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(finding.report for finding in self.findings)


@contextlib.contextmanager
def check(*kinds: str, raises: bool = True) -> Iterator[list[Finding]]:
    """Look for bugs in the work of the `with` block: those of the given kinds, such as "race", or of all.

    It waits for the device at both ends. Then it fills the list that it gave, and raises CheckError if that is not
    empty, unless `raises` is false.
    """
    findings: list[Finding] = []
    _core.synchronize()
    _checks.begin(",".join(kinds) or "all")
    try:
        try:
            yield findings
        finally:
            try:
                _core.synchronize()
            finally:
                findings += (Finding(**finding) for finding in json.loads(_checks.end()))
    except Exception as error:  # A race may well be why an assertion failed.
        for finding in findings:
            if finding.report not in str(error):
                error.add_note(finding.report)
        raise
    if findings and raises:
        raise CheckError(findings)
