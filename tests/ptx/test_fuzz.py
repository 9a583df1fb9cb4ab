"""Damaged input is refused with one of our own errors. CUDAEMU_FUZZ_ROUNDS makes the search longer."""

import contextlib
import os
import random
import re

import pytest

from cudaemu.binary.errors import InvalidImage, NoPtx
from cudaemu.binary.image import extract
from cudaemu.ptx.errors import PtxError
from cudaemu.ptx.linker import link
from cudaemu.ptx.parser import parse

ROUNDS = int(os.environ.get("CUDAEMU_FUZZ_ROUNDS", "600"))
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
ODDITIES = """{ } [ ] ( ) < > ; : , . " \\ /* // = - ! | ? @ _ % 0 -1 0x 0f 09 1e999 1. 99999999999999999999 é ² ٣ \0
    .v4 .b128 .pred .align .extern .alias .calltargets .branchtargets .attribute generic( 0xFF00( WARP_SZ <9999999999>
    .loc .file .section .reg .func .texref [] %tid .x .h0"""


def read_everything(text):
    with contextlib.suppress(PtxError):
        module = link([parse(text), parse(HEADER + ".func _Z5twicei() { ret; } .global .u32 table;")])
        return [function.body for function in module.functions.values()]


def test_damaged_ptx(images):
    generator = random.Random(2)
    tokens = re.findall(r"\s+|\.?[\w$%]+|.", images["ptx"].decode())
    outcomes = set()
    for _ in range(ROUNDS):
        damaged = tokens.copy()
        for _ in range(generator.choice([1, 1, 2, 5])):
            start = generator.randrange(len(damaged))
            replacement = generator.choices(generator.choice([tokens, ODDITIES.split()]), k=generator.randrange(3))
            damaged[start : start + generator.randrange(3)] = replacement
        outcomes.add(read_everything("".join(damaged)) is None)
    assert outcomes == {False, True}


@pytest.mark.parametrize("form", ["cubin", "plain fatbin", "lz4 fatbin", "zstd fatbin", "archive"])
def test_damaged_binaries(form, images):
    generator = random.Random(3)
    archive = b"!<arch>\n" + b"kernel.o/".ljust(48) + b"%-10d`\n" % len(images["cubin"]) + images["cubin"]
    original = images.get(form, archive)
    refused = 0
    for _ in range(ROUNDS):
        damaged = bytearray(original)
        for _ in range(generator.choice([1, 4, 32])):
            # The headers are at the start, and an ELF file's sections are listed at the end.
            place = generator.choice(
                [generator.randrange(128), -generator.randrange(1, 800), generator.getrandbits(32)]
            )
            damaged[place % len(damaged)] = generator.choice([0, 1, 0x7F, 0x80, 0xFF, generator.randrange(256)])
        size = generator.choice([len(damaged)] * 3 + [generator.randrange(len(damaged))])
        try:
            extract(bytes(damaged[:size]), 90)
        except (InvalidImage, NoPtx):
            refused += 1
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize(
    "unit", ['"', '"\\', "/*", " ", "{", "(", "-", ",", "a:", "mov.u64 ", ".calltargets ", "[1]", "9"]
)
@pytest.mark.parametrize(
    "frame", ["{}", ".entry k() {{ {} }}", ".entry k() {{ add {}; }}", ".global .u8 x[] = {{{}}};"]
)
def test_long_repetitions_are_refused_without_quadratic_work(frame, unit):
    """At this length, a pattern that backtracks would not finish."""
    assert read_everything(HEADER + frame.format(unit * 100_000 + "?")) is None
