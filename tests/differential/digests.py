"""What is kept of a case's results: a CRC-32 of all the bits that are promised."""

import zlib
from functools import cache
from pathlib import Path

import numpy as np

from differential import bounds
from differential.operands import as_float64, operands

PATH = Path(__file__).with_name("h100.tsv")


def promised(case, results):
    """Blanks an approximation's ordinary results, and which NaN wins when f64 arithmetic has a choice."""
    if bounds.is_approximate(case):
        return np.where(bounds.special_threads(case), results, 0)
    if case.result == "f64" and case.sources.count("f64") > 1 and not case.name.startswith(("selp", "slct", "copy")):
        nans = np.isnan(as_float64(operands("f64")[: len(case.sources)], "f64")).sum(axis=0)
        has_choice = nans >= (1 if len(case.sources) > 2 else 2)
        return np.where(has_choice & np.isnan(as_float64(results, "f64")), 0x7FF8 << 48, results)
    return results


def digest(case, results):
    return f"{zlib.crc32(promised(case, results)):08x}"


@cache
def recorded():
    return dict(line.split("\t")[::-1] for line in PATH.read_text().splitlines() if not line.startswith("#"))
