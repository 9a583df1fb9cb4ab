"""A tensor core's multiplication, as one LLVM function for each form that a kernel uses.

Floating-point sums are an H100's, bit for bit. It finds the largest exponent among the accumulator and the exact
products, cuts every term towards zero a fixed number of bits below that, adds them exactly, and cuts the sum towards
zero (an f16 sum is rounded to nearest). A product's exponent is the sum of its factors', even if it carries.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import cycle, product

from cudaemu.compiler import ops
from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.effects import Collective
from cudaemu.compiler.emit.lanes import evaluate
from cudaemu.compiler.instructions.deferred import expansion
from cudaemu.compiler.instructions.float_rules import is_nan
from cudaemu.compiler.instructions.formats import FORMATS, from_float, to_float
from cudaemu.compiler.instructions.fragments import ELEMENT_BITS, GROUP, register_type
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.rounding import narrow, rounded
from cudaemu.compiler.llvm import Builder, Operand, Unit, literal
from cudaemu.compiler.ssa import BITS, Value

NO_EXPONENT = -1000  # That of zero.
LEAST_EXPONENT = -133  # Terms are never aligned to less.
ORDINARY = range(-90, 100)  # With the largest exponent in here, f32 arithmetic on the terms is exact.

Index = int | Operand


@dataclass(frozen=True)
class Product:
    """D = A B + C, for `tiles` tiles of 8 columns. Operands and results are in mma's order, tile after tile."""

    d: str
    a: str
    b: str
    c: str
    depth: int  # B's registers for one tile.
    halves: int = 2  # A has 8 rows for each.
    tiles: int = 1
    option: str = ""  # satfinite; for single bits, `and` or `xor`; for f64, a rounding mode.
    sparse: bool = False  # Then a +0 in A is a gap, which even an infinity in B cannot turn into a NaN.
    fraction_bits: int = 25  # What a term keeps below the largest exponent.

    def of(self, op: Operation, a: list[Value], b: list[Value], c: list[Value]) -> list[Value]:
        types = (self.result_type,) * self.tiles * self.tile_registers(self.d)
        return op.collective(Collective(self, types), [*a, *b, *c])

    @property
    def result_type(self) -> str:
        return STORAGE[register_type(self.d)]

    @property
    def word_size(self) -> int:
        return BITS[self.result_type] // 8

    def tile_registers(self, accumulator: str) -> int:
        return self.halves * (1 if accumulator == "f16" else 2)

    def __call__(self, ir: Builder, *registers: Operand) -> list[Operand]:
        lanes, count = registers[0].lanes, self.tiles * self.tile_registers(self.d)
        name, step = ".".join(map(str, ("multiply", *vars(self).values(), lanes))), lanes * self.word_size
        if name not in ir.unit.declarations:
            ir.unit.declarations[name] = ""
            _define(ir.unit, name, self, lanes)
        given, taken = ir.buffer("A B C", len(registers) * step), ir.buffer("D", count * step)
        for index, register in enumerate(registers):
            ir.store(ir.offset(given, index * step), register)
        ir.statement(f"call void @{name}({given}, {taken})")
        return [ir.load(ir.offset(taken, index * step), self.result_type, lanes) for index in range(count)]


def _function(unit: Unit, name: str, parameters: list[Operand], attributes: str = "") -> Builder:
    widths = f'"prefer-vector-width"="{unit.target.vector_bits}" "min-legal-vector-width"="512"'
    listed = ", ".join(f"ptr noalias {parameter.name}" for parameter in parameters)
    return Builder(unit, f"internal void @{name}({listed}) noinline nounwind {attributes} {widths}")


def _define(unit: Unit, name: str, form: Product, lanes: int) -> None:
    given, taken = Operand("%given", "ptr"), Operand("%taken", "ptr")
    ir, a_count = _function(unit, name, [given, taken]), form.depth * form.halves
    with ir.repeat(lanes, WARP_SIZE) as warp, ir.repeat(form.tiles) as number:

        def start(buffer: Operand, first: int, each: int) -> Operand:
            register = ir.binary("add", ir.binary("mul", number, each), first)
            return ir.offset(buffer, ir.binary("add", ir.binary("mul", register, lanes), warp), form.result_type)

        pointers = [start(given, 0, 0), start(given, a_count, form.depth)]
        pointers.append(start(given, a_count + form.tiles * form.depth, form.tile_registers(form.c)))
        pointers.append(start(taken, 0, form.tile_registers(form.d)))
        tile = _Tile(ir, form, lanes, pointers)
        if form.d == "s32":
            tile.multiply_integers()
        elif form.d == "f64":
            tile.multiply_doubles()
        else:
            tile.multiply_floats(f"{name}.careful")
    ir.statement("ret void")
    ir.finish()


class _Tile:
    """One warp's work on one tile. Sum number i is that of the lane's column i % 2, in half i // 2 of the rows."""

    def __init__(self, ir: Builder, form: Product, lanes: int, pointers: list[Operand]) -> None:
        self.ir, self.form, self.lanes, self.pointers = ir, form, lanes, pointers
        self.a, self.b, self.c, self.d = pointers
        self.sums = range(2 * form.halves)

    def map(self, function: Callable[..., Value], *vectors: Operand) -> Operand:
        """Apply a function that is written in `ops` to each lane."""
        leaves = {Value("operand", vector.element): vector for vector in vectors}
        return evaluate(self.ir, function(*leaves), leaves, vectors[0].lanes)

    def place(self, start: Operand, register: Index) -> Operand:
        step = self.lanes * self.form.word_size
        return self.ir.offset(
            start, register * step if isinstance(register, int) else self.ir.binary("mul", register, step)
        )

    def load(self, start: Operand, register: Index, element: str = "") -> Operand:
        element = element or f"i{8 * self.form.word_size}"
        return self.ir.load(self.place(start, register), element, WARP_SIZE)

    def row(self, register: Operand, word: int) -> Operand:
        return self.ir.shuffle(register, [lane - lane % GROUP + word for lane in range(WARP_SIZE)])

    def column(self, register: Operand, word: int, which: int) -> Operand:
        return self.ir.shuffle(register, [(2 * (lane % GROUP) + which) * GROUP + word for lane in range(WARP_SIZE)])

    def accumulate(
        self,
        starts: list[Operand],
        unpack: Callable[[Operand, str], list[Operand]],
        step: Callable[[int, Operand, Operand, Operand], Operand],
    ) -> list[Operand]:
        """For each sum, fold `step(sum's number, so far, a, b)` over what `unpack` makes of its row and column."""
        ir, form, start = self.ir, self.form, starts[0]
        slots = [ir.alloca(start.element, start.lanes) for _ in self.sums]
        for slot, start in zip(slots, cycle(starts)):
            ir.store(slot, start)
        with ir.repeat(form.depth) as register:
            first = self.place(self.a, ir.binary("mul", register, form.halves))
            rows = [unpack(self.load(first, half), form.a) for half in range(form.halves)]
            columns = unpack(self.load(self.b, register), form.b)
            totals = [ir.load(slot, start.element, start.lanes) for slot in slots]
            for part, word, i in product(range(len(columns)), range(GROUP), self.sums):
                totals[i] = step(
                    i, totals[i], self.row(rows[i // 2][part], word), self.column(columns[part], word, i % 2)
                )
            for slot, total in zip(slots, totals, strict=True):
                ir.store(slot, total)
        return [ir.load(slot, start.element, start.lanes) for slot in slots]

    def multiply_integers(self) -> None:
        option = self.form.option

        def unpack(word: Operand, type: str) -> list[Operand]:
            bits = ELEMENT_BITS[type]
            if bits == 1:
                return [word]
            raised = (self.ir.binary("shl", word, above) for above in range(0, 32, bits))
            return [self.ir.binary("ashr" if type[0] == "s" else "lshr", each, 32 - bits) for each in raised]

        def step(total: Value, a: Value, b: Value) -> Value:
            if option in ("and", "xor"):
                return ops.add(total, ops.intrinsic("ctpop", ops.and_(a, b) if option == "and" else ops.xor(a, b)))
            return ops.add(total, ops.mul(a, b))

        add = partial(ops.intrinsic, "sadd.sat") if option == "satfinite" else ops.add
        totals = self.accumulate([literal("i32", 0, WARP_SIZE)], unpack, lambda _, *given: self.map(step, *given))
        for i, total in enumerate(totals):
            self.ir.store(self.place(self.d, i), self.map(add, total, self.load(self.c, i)))

    def multiply_doubles(self) -> None:
        """Fused multiply-adds, in the order of k."""

        def step(total: Value, a: Value, b: Value) -> Value:
            fused = rounded("fma", self.form.option or "rn", a, b, total)
            return expansion(fused, self.ir.target) if fused.op == "deferred" else fused

        totals = self.accumulate(
            [self.load(self.c, i, "double") for i in self.sums],
            lambda word, _: [self.ir.cast("bitcast", word, "double")],
            lambda _, *given: self.map(step, *given),
        )
        self.store(totals)

    # Narrower floating point.

    def floats(self, word: Operand, type: str) -> list[Operand]:
        bits = ELEMENT_BITS[type]
        return [
            self.map(partial(lambda w, at: to_float(ops.unpack(w, f"i{bits}")[at], type), at=at), word)
            for at in range(32 // bits)
        ]

    def accumulators(self) -> list[Operand]:
        if self.form.c == "f32":
            return [self.load(self.c, i, "float") for i in self.sums]
        return [value for half in range(self.form.halves) for value in self.floats(self.load(self.c, half), "f16")]

    def largest_exponents(self, accumulators: list[Operand]) -> list[Operand]:
        """The factors' exponents are added and compared while they are still packed in their words."""
        ir, form, bits = self.ir, self.form, ELEMENT_BITS[self.form.a]

        def unpack(word: Operand, type: str) -> list[Operand]:
            return [ir.bitcast(self.map(partial(_biased_exponent, type=type), self.packed(word)), "i32", WARP_SIZE)]

        def step(_: int, largest: Operand, a: Operand, b: Operand) -> Operand:
            return ir.binary("smax", largest, ir.binary("add", self.packed(a), self.packed(b)))

        def overall(packed: Value, c: Value) -> Value:
            biased = reduce(ops.umax, (ops.and_(ops.lshr(packed, at), (1 << bits) - 1) for at in range(0, 32, bits)))
            bias = FORMATS[form.a].bias + FORMATS[form.b].bias
            of_products = ops.select(ops.icmp("eq", biased, 0), NO_EXPONENT, ops.sub(biased, bias))
            of_c = ops.sub(ops.and_(ops.lshr(ops.as_integer(c), 23), 0xFF), 127)
            of_c = ops.select(
                ops.fcmp("oeq", c, 0), NO_EXPONENT, ops.smax(of_c, -14 if form.c == form.d == "f16" else -126)
            )
            return ops.smax(of_products, of_c)

        largest = self.accumulate([literal(f"i{bits}", 0, WARP_SIZE * 32 // bits)], unpack, step)
        return [
            self.map(overall, ir.bitcast(x, "i32", WARP_SIZE), c) for x, c in zip(largest, accumulators, strict=True)
        ]

    def packed(self, words: Operand) -> Operand:
        bits = ELEMENT_BITS[self.form.a]
        return self.ir.bitcast(words, f"i{bits}", WARP_SIZE * 32 // bits)

    def unusual(self, exponents: list[Operand]) -> Iterator[Operand]:
        """Masks that show infinities, NaNs, and sums near the ends of an f32's range."""
        form = self.form
        for start, count, type in ((self.a, form.depth * form.halves, form.a), (self.b, form.depth, form.b)):
            sizes = (self.map(partial(_magnitude, type=type), self.packed(self.load(start, r))) for r in range(count))
            least = 0x7F if type == "e4m3" else (2 * FORMATS[type].bias + 1) << _fraction_bits(type)
            yield self.ir.binary("icmp uge", reduce(partial(self.ir.binary, "umax"), sizes), least)

        def is_extreme(exponent: Value) -> Value:
            outside = ops.icmp("uge", ops.sub(exponent, ORDINARY.start), len(ORDINARY))
            return ops.and_(outside, ops.icmp("ne", exponent, NO_EXPONENT))

        yield reduce(partial(self.ir.binary, "or"), (self.map(is_extreme, exponent) for exponent in exponents))

    def multiply_floats(self, careful_name: str) -> None:
        """Ordinary terms are found in f32 and added as integers. Their sum fits, as each is below 2^27."""
        ir, form, accumulators = self.ir, self.form, self.accumulators()
        exponents = self.largest_exponents(accumulators)

        def ordinarily() -> None:
            shifts = [
                self.map(lambda e: ops.sub(form.fraction_bits, ops.smax(e, ORDINARY.start)), e) for e in exponents
            ]
            scales = [self.map(partial(_power_of_two, type="float"), shift) for shift in shifts]

            def step(total: Value, a: Value, b: Value, scale: Value) -> Value:
                return ops.add(total, ops.cast("fptosi", ops.fmul(ops.fmul(a, b), scale), "i32"))

            zero = literal("i32", 0, WARP_SIZE)
            totals = self.accumulate([zero], self.floats, lambda i, *given: self.map(step, *given, scales[i]))
            finish = partial(_finish_ordinary, form=form)
            self.store([self.map(finish, *each) for each in zip(totals, accumulators, shifts, strict=True)])

        def carefully() -> None:
            state = ir.buffer("state", 2 * len(exponents) * self.lanes * form.word_size)
            for index, vector in enumerate(
                vector for pair in zip(accumulators, exponents, strict=True) for vector in pair
            ):
                ir.store(self.place(state, index), vector)
            ir.statement(f"call void @{careful_name}({self.a}, {self.b}, {state})")
            self.store([self.load(state, 2 * i, "float") for i in self.sums])

        self._define_careful(careful_name)
        ir.choose(ir.all_of(*map(ir.none, list(self.unusual(exponents)))), ordinarily, carefully, likely=True)

    def store(self, results: list[Operand]) -> None:
        if self.form.d == "f16":
            results = [self.map(_pack_halves, *results[i : i + 2]) for i in self.sums[::2]]
        for index, result in enumerate(results):
            self.ir.store(self.place(self.d, index), result)

    def _define_careful(self, name: str) -> None:
        """The same sums in f64, which is right for any operands. It is all loops, to be quick to compile.

        Each sum's accumulator and exponent are in `state`, and its result replaces the former.
        """
        a, b, state = parameters = [Operand(f"%{parameter}", "ptr") for parameter in ("a", "b", "state")]
        ir, form = _function(self.ir.unit, name, parameters, "cold optnone"), self.form
        tile, slot = _Tile(ir, form, self.lanes, [a, b, state, state]), ir.alloca("double", WARP_SIZE)
        bits = ELEMENT_BITS[form.a]

        def term(scale: Value, *factors: Value) -> Value:
            return ops.intrinsic("trunc", reduce(ops.fmul, (ops.cast("fpext", x, "double") for x in factors), scale))

        def element(words: Operand, at: Operand, type: str) -> Operand:
            shifted = ir.binary("lshr", words, ir.splat(ir.resize(at, "i32"), WARP_SIZE))
            return tile.map(lambda word: to_float(ops.resize(word, f"i{bits}"), type), shifted)

        with ir.repeat(len(self.sums)) as i:
            own = tile.place(state, ir.binary("mul", i, 2))
            shift = tile.map(lambda e: ops.sub(form.fraction_bits, ops.smax(e, LEAST_EXPONENT)), tile.load(own, 1))
            scale = tile.map(partial(_power_of_two, type="double"), shift)
            ir.store(slot, tile.map(term, scale, tile.load(own, 0, "float")))
            with ir.repeat(form.depth) as register, ir.repeat(GROUP) as word, ir.repeat(32, bits) as at:
                a_register = ir.binary("add", ir.binary("mul", register, form.halves), ir.binary("lshr", i, 1))
                b_lane = ir.binary("add", ir.binary("mul", ir.binary("and", i, 1), GROUP), word)
                row = element(tile.row(tile.load(ir.offset(a, word, "i32"), a_register), 0), at, form.a)
                column = element(tile.column(tile.load(ir.offset(b, b_lane, "i32"), register), 0, 0), at, form.b)
                if form.sparse:
                    column = tile.map(lambda x, y: ops.select(ops.icmp("eq", ops.as_integer(x), 0), 0, y), row, column)
                ir.store(
                    slot, ir.binary("fadd", ir.load(slot, "double", WARP_SIZE), tile.map(term, scale, row, column))
                )
            ir.store(own, tile.map(partial(_finish, form=form), ir.load(slot, "double", WARP_SIZE), shift))
        ir.statement("ret void")
        ir.finish()


@cache
def _fraction_bits(type: str) -> int:
    return 23 if type == "tf32" else FORMATS[type].fraction_bits


def _magnitude(bits: Value, type: str) -> Value:
    return ops.and_(bits, 0x7FFFE000 if type == "tf32" else (1 << bits.bits - 1) - 1)


def _biased_exponent(bits: Value, type: str) -> Value:
    """At least 1; but for zero, so far below that any sum with it is negative."""
    size = _magnitude(bits, type)
    return ops.select(ops.icmp("eq", size, 0), -1 << bits.bits - 2, ops.umax(ops.lshr(size, _fraction_bits(type)), 1))


def _power_of_two(exponent: Value, type: str) -> Value:
    if type == "float":
        return ops.bitcast(ops.shl(ops.add(exponent, 127), 23), type)
    return ops.bitcast(ops.shl(ops.resize(ops.add(exponent, 1023), "i64"), 52), type)


def _finish(total: Value, shift: Value, form: Product) -> Value:
    """The f32 for an f64 sum of terms that were scaled by 2^shift. For an f16, it is rounded to odd."""
    exact = ops.fmul(total, _power_of_two(ops.sub(0, shift), "double"))
    if form.d == "f16":
        return narrow(exact, "float", "odd")
    kept = min(form.fraction_bits, 23)
    least = 2.0 ** (-126 - kept)
    exact = ops.fadd(ops.fmul(ops.intrinsic("trunc", ops.fmul(exact, 1 / least)), least), 0.0)
    result = ops.cast("fptrunc", ops.bitcast(ops.and_(ops.as_integer(exact), -1 << 52 - kept), "double"), "float")
    return ops.select(is_nan(exact), ops.bitcast(ops.number("i32", 0x7FFFFFFF), "float"), result)


def _finish_ordinary(total: Value, c: Value, shift: Value, form: Product) -> Value:
    """As `_finish`, for an i32 sum of products. With the accumulator it needs 33 bits, so the sign is kept apart."""
    term = ops.cast("fptosi", ops.fmul(c, _power_of_two(shift, "float")), "i32")
    if form.d == "f16":
        return _finish(ops.fadd(ops.cast("sitofp", total, "double"), ops.cast("sitofp", term, "double")), shift, form)
    negative, total = ops.icmp("slt", total, ops.sub(0, term)), ops.add(total, term)
    size = ops.select(negative, ops.sub(0, total), total)
    # Without the first bit that does not fit, rounding to nearest rounds down.
    cut = ops.cast("uitofp", ops.and_(size, ops.not_(ops.lshr(size, 24))), "float")
    cut = ops.bitcast(ops.and_(ops.as_integer(cut), -1 << max(23 - form.fraction_bits, 0)), "float")
    return ops.fmul(ops.select(negative, ops.fneg(cut), cut), _power_of_two(ops.sub(0, shift), "float"))


def _pack_halves(*floats: Value) -> Value:
    """A sum is never -0."""
    halves = (ops.select(is_nan(x), 0x7FFF, from_float(x, "f16")) for x in floats)
    return ops.pack([ops.select(ops.icmp("eq", half, 0x8000), 0, half) for half in halves])
