"""Damaged kernels are refused by name, or compile and stay inside their memory. CUDAEMU_FUZZ_ROUNDS searches longer."""

import contextlib
import os
import random
import re

import numpy as np
from compiler.random_kernels import INPUT_WORDS, Kernel

import cudaemu
from cudaemu.compiler import pipeline
from cudaemu.compiler.instructions.table import all_rows
from cudaemu.ptx.errors import PtxError
from cudaemu.ptx.parser import parse

ROUNDS = int(os.environ.get("CUDAEMU_FUZZ_ROUNDS", "300"))
REGISTERS = ["%r0", "%r1", "%t", "%wide", "%in", "%mine", "%p"]
OPERANDS = [
    *REGISTERS,
    *("!%p", "%p|%p", "%r1|%p", "_", "0", "1", "-1", "33", "4096", "0x7fffffffffffffff", "0f7FC00000", "1.5", "%tid.x"),
    *("[%in]", "[%wide+4]", "[%r0]", "[tile]", "[words+40]", "[input]", "[0]", "[%in,{%r0}]", "%clock64", "(%r0)"),
    *("tile", "words", "input", "again", "generated", "{%r0,%r1}", "{%r0,%r1,%r2,%r3}", "{%wide,%wide}", "{%p}"),
]
GUARD = 1024


def any_instruction(generator, rows):
    row = generator.choice(rows)
    modifiers = [generator.choice(slot.choices) for slot in row.slots if not slot.optional or generator.random() < 0.2]
    operands = generator.choices(generator.choice([OPERANDS, REGISTERS]), k=generator.randrange(6))
    return f"{'.'.join([row.opcode, *modifiers])} {', '.join(operands)};"


def test_any_instruction_with_any_operands():
    generator, rows, frame = random.Random(1), all_rows(), Kernel(0).ptx().partition("again:")[0]
    outcomes = set()
    for _ in range(ROUNDS):
        instruction = any_instruction(generator, rows)
        text = f"{frame} again: {instruction} st.global.u32 [%mine], %r0; st.global.u64 [%in], %wide; }}"
        try:
            pipeline.compile_object(parse(text), "generated", "quick")
            outcomes.add("compiled")
        except PtxError:
            outcomes.add("refused")
        except Exception as error:
            raise AssertionError(instruction) from error
    assert outcomes == {"compiled", "refused"}


def test_wild_addresses_stay_inside_their_arrays(monkeypatch):
    generator, faults = random.Random(2), 0
    for seed in range(ROUNDS // 15):
        kernel = Kernel(seed)
        # Without their guards and masks, the kernel's indices go anywhere.
        text = re.sub(r"@%p (?=ld)", "", kernel.ptx())
        text = re.sub(r"and\.b32 (%t, \S+) \d+;", lambda m: f"xor.b32 {m[1]} {generator.choice([0, 0, 16])};", text)
        arena = np.full((3, max(INPUT_WORDS, 16 * kernel.total) + 2 * GUARD), 0xA5A5A5A5, np.uint32)
        arrays = [arena[0, GUARD : GUARD + INPUT_WORDS], arena[1, GUARD:-GUARD], arena[2, GUARD : GUARD + 16]]
        monkeypatch.setenv("CUDAEMU_VARIANT", generator.choice(["quick", "full-first", "full-w1"]))
        launch = cudaemu.load(text)["generated"][kernel.grid, kernel.block]
        faults += 1
        with contextlib.suppress(cudaemu.CudaError):
            launch(*arrays, np.uint32(kernel.parameter))
            faults -= 1
        for array in arrays:
            array[:] = 0xA5A5A5A5
        assert (arena == 0xA5A5A5A5).all()
    assert faults
