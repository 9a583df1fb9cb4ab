"""Local memory. As on a GPU it is interleaved, word by word, so that one address in every lane is one vector."""

from __future__ import annotations

from cudaemu.compiler.emit.addressing import Address
from cudaemu.compiler.emit.services import setting
from cudaemu.compiler.llvm import Operand, literal, literals

WORD = 4


class LocalAccess:
    """Making one checks the addresses."""

    def __init__(self, address: Address) -> None:
        gang, access = self._gang, self._access = address.gang, address.access
        ir, graph = gang.ir, gang.plan.graph
        size = setting(ir, "local_size") if graph.stack_ratio else literal("i32", graph.local_size)
        room = ir.intrinsic("usub.sat", size, literal("i32", access.size - 1))
        self._at = ir.binary("add", address.terms[0].base, address.offset) if address.is_uniform else address.vector()
        lanes = self._at.lanes
        bad = ir.binary("icmp uge", self._at, ir.splat(room, lanes) if lanes else room)
        bad = ir.binary("or", bad, ir.binary("icmp ne", ir.binary("and", self._at, access.size - 1), 0))
        with ir.unless(ir.none(gang.only_active(bad)) if lanes else ir.binary("xor", bad, 1)):
            address.ask("translate")

        gang_size = ir.binary("mul", ir.resize(size, "i64"), gang.lanes)
        self._memory = ir.offset(setting(ir, "local"), ir.binary("mul", ir.resize(gang.number(), "i64"), gang_size))
        self._index = ir.binary("mul", ir.binary("lshr", self._at, 2), gang.lanes)
        if lanes:
            self._index = ir.binary("add", self._index, literals("i32", range(lanes)))

    def _word(self, number: int) -> Operand:
        """A pointer to a vector of words, or a vector of pointers."""
        ir = self._gang.ir
        return ir.offset(ir.offset(self._memory, number * self._gang.lanes, "i32"), self._index, "i32")

    def _read(self, number: int) -> Operand:
        gang, pointer = self._gang, self._word(number)
        return (
            gang.ir.load_masked(pointer, "i32", gang.active)
            if pointer.lanes
            else gang.ir.load(pointer, "i32", gang.lanes, "local")
        )

    def _write(self, number: int, word: Operand) -> None:
        gang, pointer = self._gang, self._word(number)
        gang.ir.store(pointer, word, "local", gang.active if pointer.lanes or not gang.whole else None)

    def _shift(self) -> Operand:
        """How far into its word an access smaller than a word starts, in bits."""
        ir = self._gang.ir
        shift = ir.binary("shl", ir.binary("and", self._at, WORD - 1), 3)
        return shift if shift.lanes else ir.splat(shift, self._gang.lanes)

    def load(self) -> list[Operand]:
        ir, access = self._gang.ir, self._access
        words = [self._read(number) for number in range(max(access.size // WORD, 1))]
        if access.size < WORD:
            words = [ir.binary("lshr", words[0], self._shift())]
        parts = []
        for start in range(0, access.size, access.element_size):
            bits = ir.binary("lshr", words[start // WORD], start % WORD * 8)
            bits = ir.resize(bits, f"i{access.element_size * 8}")
            if access.element_size > WORD:
                bits = ir.binary("or", bits, ir.binary("shl", ir.resize(words[start // WORD + 1], "i64"), 32))
            parts.append(ir.cast("bitcast", bits, access.type))
        return parts

    def store(self, parts: list[Operand]) -> list[Operand]:
        ir, access = self._gang.ir, self._access
        words: list[Operand] = []
        for start, part in zip(range(0, access.size, access.element_size), parts, strict=True):
            bits = ir.cast("bitcast", part, f"i{access.element_size * 8}")
            word = ir.binary("shl", ir.resize(bits, "i32"), start % WORD * 8)
            words.append(ir.binary("or", words.pop(), word) if start % WORD else word)
            if access.element_size > WORD:
                words.append(ir.resize(ir.binary("lshr", bits, 32), "i32"))
        if access.size < WORD:
            shift = self._shift()
            hole = ir.binary("shl", literal("i32", (1 << 8 * access.size) - 1, shift.lanes), shift)
            others = ir.binary("and", self._read(0), ir.binary("xor", hole, -1))
            words = [ir.binary("or", others, ir.binary("shl", words[0], shift))]
        for number, word in enumerate(words):
            self._write(number, word)
        return []
