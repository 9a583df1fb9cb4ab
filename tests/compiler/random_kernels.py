"""Random kernels, each as PTX and as Python that runs it one thread at a time.

A kernel is a loop over stages. A stage is a random control-flow graph, irreducible as often as not, whose blocks do
index arithmetic and guarded memory accesses. Between stages, threads trade values through shared memory or shuffles.
"""

import math
import operator
import random

import numpy as np

REGISTERS = 7
INPUT_WORDS = 4096
LOCAL_WORDS = 8
OUTPUT_ROWS = REGISTERS + 3
BINS = 16
WORD = 0xFFFFFFFF
BLOCKS = [(64, 1, 1), (256, 1, 1), (16, 16, 1), (32, 4, 1), (8, 4, 4), (100, 1, 1), (10, 7, 1), (3, 5, 7), (16, 3, 2)]
CONSTANTS = [0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 63, 64, 100, 255, WORD, WORD - 7, 0x7FFFFFF0, 0x80000000]


def signed(word):
    return word - (word >> 31 << 32)


ARITHMETIC = {
    "add.u32": operator.add,
    "sub.u32": operator.sub,
    "mul.lo.u32": operator.mul,
    "and.b32": operator.and_,
    "or.b32": operator.or_,
    "xor.b32": operator.xor,
    "shl.b32": lambda a, b: a << min(b, 32),
    "shr.u32": lambda a, b: a >> min(b, 32),
    "shr.s32": lambda a, b: signed(a) >> min(b, 32),
    "min.s32": lambda a, b: min(signed(a), signed(b)),
    "max.u32": max,
    "div.u32": lambda a, b: a // b if b else WORD,
    "rem.u32": lambda a, b: a % b if b else WORD,
}
COMPARISONS = {
    "eq.u32": operator.eq,
    "ne.u32": operator.ne,
    "lt.u32": operator.lt,
    "ge.u32": operator.ge,
    "lt.s32": lambda a, b: signed(a) < signed(b),
    "gt.s32": lambda a, b: signed(a) > signed(b),
}


class Thread:
    def __init__(self, kernel, block, rank, shared):
        x, y, _ = kernel.block
        self.rank, self.shared = rank, shared
        self.number = block * kernel.threads + rank
        block_x, block_y = block % kernel.grid[0], block // kernel.grid[0]
        self.r = [block_x * x + rank % x, rank // x % y, rank // x // y, block_y, kernel.parameter, rank % x, 0]
        self.local = [0] * LOCAL_WORDS
        self.exited = False

    def read(self, operand):
        return self.r[int(operand[2:])] if isinstance(operand, str) else operand


class Kernel:
    """Each `_step` method gives a piece of PTX, and a function that does the same to a Thread."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.grid = self.random.choice([(2, 1), (5, 1), (2, 2)])
        self.threads = math.prod(self.block)
        self.total = self.threads * math.prod(self.grid)
        self.parameter = self.random.choice([1, 3, 16, 37, 64, 255, 256, WORD - 1, 0x80000001])
        self.input = np.random.default_rng(seed).integers(0, 300, INPUT_WORDS, dtype=np.uint32)
        self.cooperates = self.random.random() < 0.6
        self.exits_early = self.random.random() < 0.3
        self.rounds = self.random.randint(1, 2)
        self.stages = [self._stage(number) for number in range(self.random.randint(1, 3))]

    def _register(self):
        return f"%r{self.random.randrange(REGISTERS)}"

    def _operand(self):
        return self._register() if self.random.random() < 0.4 else self.random.choice(CONSTANTS)

    def _arithmetic_step(self):
        name = self.random.choice([*ARITHMETIC, *["add.u32", "mul.lo.u32"] * 4])
        target, a, b = self._register(), self._register(), self._operand()

        def run(thread):
            thread.r[int(target[2:])] = ARITHMETIC[name](thread.read(a), thread.read(b)) & WORD

        return f"{name} {target}, {a}, {b};", run

    def _load_step(self):
        """The index may wrap around within a gang, and be out of bounds in the lanes that skip the load."""
        target, index, kind = self._register(), self._register(), self.random.choice("su")
        bias = self.random.choice([0, 0, 0, WORD - 20, 0x7FFFFFE0])
        count, step = self.random.choice([(1, 1), (1, 1), (1, 3), (2, 2), (4, 4)])
        extend = signed if kind == "s" else int
        back = self.random.choice([extend(bias), 0])
        parts = ["%t"] * (count - 1) + [target]
        destination = f".v{count}.u32 {{{', '.join(parts)}}}" if count > 1 else f".u32 {target}"

        def run(thread):
            at = (extend(thread.read(index) + bias & WORD) - back) * step
            if 0 <= at <= INPUT_WORDS - count:
                thread.r[int(target[2:])] = int(self.input[at + count - 1])

        return (
            f"add.u32 %t, {index}, {bias}; mul.wide.{kind}32 %wide, %t, {4 * step};"
            f" add.s64 %wide, %wide, {-4 * step * back}; setp.le.u64 %p, %wide, {4 * (INPUT_WORDS - count)};"
            f" add.u64 %wide, %in, %wide; @%p ld.global{destination}, [%wide];"
        ), run

    def _record_step(self):
        """Neighbouring words, loaded one by one as a struct's fields are."""
        target, index = self._register(), self._register()
        fields, step = self.random.choice([(2, 2), (3, 3), (4, 1), (4, 7), (3, 40)])

        def run(thread):
            at = thread.read(index) % 64 * step
            thread.r[int(target[2:])] = sum(int(self.input[at + k]) << k for k in range(fields))

        loads = (
            f"ld.global.u32 %t, [%wide + {4 * k}]; mad.lo.u32 {target}, %t, {1 << k}, {target};" for k in range(fields)
        )
        return (
            f"rem.u32 %t, {index}, 64; mad.wide.u32 %wide, %t, {4 * step}, %in; mov.u32 {target}, 0; {' '.join(loads)}",
            run,
        )

    def _clamped_step(self):
        """An index that is usually, but not always, contiguous or uniform."""
        target, index = self._register(), self.random.choice(["%r0", self._register()])
        name = self.random.choice(["div.u32", "rem.u32", "min.s32", "max.u32", "and.b32", "xor.b32", "shr.s32"])
        other = self.random.choice(["%r4", "%r4", "%r3", 9, 31, 300, 511, 1000])

        def run(thread):
            at = min(max(signed(ARITHMETIC[name](thread.read(index) - 5 & WORD, thread.read(other)) & WORD), 0), 700)
            thread.r[int(target[2:])] = int(self.input[at])

        return (
            f"sub.u32 %t, {index}, 5; {name} %t, %t, {other}; setp.lt.s32 %p, %t, 0; selp.b32 %t, 0, %t, %p;"
            f" min.s32 %t, %t, 700; mad.wide.s32 %wide, %t, 4, %in; ld.global.u32 {target}, [%wide];"
        ), run

    def _store_step(self):
        source, row = self._register(), self.random.randrange(REGISTERS, OUTPUT_ROWS)

        def run(thread):
            self.output[row, thread.number] = thread.read(source)

        return f"st.global.u32 [%mine + {4 * row * self.total}], {source};", run

    def _local_step(self):
        index, register, stores = self._operand(), self._register(), self.random.random() < 0.5

        def run(thread):
            at = thread.read(index) % LOCAL_WORDS
            if stores:
                thread.local[at] = thread.read(register)
            else:
                thread.r[int(register[2:])] = thread.local[at]

        access = f"st.local.u32 [%wide], {register};" if stores else f"ld.local.u32 {register}, [%wide];"
        return f"and.b32 %t, {index}, {LOCAL_WORDS - 1}; mad.wide.u32 %wide, %t, 4, %local; {access}", run

    def _atomic_step(self):
        index, source = self._operand(), self._register()

        def run(thread):
            at = thread.read(index) % BINS
            self.bins[at] = int(self.bins[at]) + thread.read(source) & WORD

        return (
            f"and.b32 %t, {index}, {BINS - 1}; mad.wide.u32 %wide, %t, 4, %bins; red.global.add.u32 [%wide], {source};",
            run,
        )

    def _block(self, stage, number, count):
        makers = [self._arithmetic_step] * 7 + [self._load_step] * 2
        makers += [
            self._record_step,
            self._clamped_step,
            self._clamped_step,
            self._store_step,
            self._local_step,
            self._atomic_step,
        ]
        steps = [self.random.choice(makers)() for _ in range(self.random.randint(0, 4))]
        name, a, b = self.random.choice([*COMPARISONS]), self._register(), self._operand()
        target = self.random.choice([*range(count + 1), *["exit"] * self.exits_early])
        backwards = target != "exit" and target <= number
        ptx = f"s{stage}b{number}: {' '.join(text for text, _ in steps)} setp.{name} %p, {a}, {b};"
        if backwards:  # Each jump back costs fuel, so that every thread ends.
            ptx += " setp.gt.and.s32 %p, %fuel, 0, %p; sub.s32 %fuel, %fuel, 1;"

        def run(thread):
            for _, step in steps:
                step(thread)
            taken = COMPARISONS[name](thread.read(a), thread.read(b)) and (not backwards or thread.fuel > 0)
            thread.fuel -= backwards
            return target if taken else number + 1

        return f"{ptx} @%p bra {'finish' if target == 'exit' else f's{stage}b{target}'};", run

    def _exchange(self):
        source, target, index = self._register(), self._register(), self._register()
        if not self.cooperates:
            return "", lambda threads: None
        if self.threads % 32 == 0 and not self.exits_early and self.random.random() < 0.4:

            def shuffle(threads):
                values = [threads[t.rank & -32 | (t.rank ^ t.read(index)) & 31].read(source) for t in threads]
                for thread, value in zip(threads, values, strict=True):
                    thread.r[int(target[2:])] = value

            return f"shfl.sync.bfly.b32 {target}, {source}, {index}, 31, -1;", shuffle

        def through_shared(threads):
            for thread in threads:
                thread.shared[thread.rank] = thread.read(source)
            for thread in threads:
                if thread.read(index) < self.threads:
                    thread.r[int(target[2:])] = thread.shared[thread.read(index)]

        return (
            f"st.shared.u32 [%slot], {source}; barrier.sync 0; setp.lt.u32 %p, {index}, {self.threads};"
            f" mad.lo.u32 %t, {index}, 4, %tile; @%p ld.shared.u32 {target}, [%t]; barrier.sync 0;"
        ), through_shared

    def _stage(self, stage):
        count = self.random.randint(1, 7)
        return [self._block(stage, number, count) for number in range(count)], self._exchange()

    def ptx(self):
        stages = [
            "\n".join(["mov.u32 %fuel, 5;", *(text for text, _ in blocks), f"s{number}b{len(blocks)}: {exchange}"])
            for number, (blocks, (exchange, _)) in enumerate(self.stages)
        ]
        clear_local = " ".join(f"st.local.u32 [%local + {4 * word}], 0;" for word in range(LOCAL_WORDS))
        clear_shared = "mov.u32 %tile, tile; mad.lo.u32 %slot, %rank, 4, %tile; st.shared.u32 [%slot], 0;"
        results = " ".join(f"st.global.u32 [%mine + {4 * row * self.total}], %r{row};" for row in range(REGISTERS))
        return f""".version 8.0
.target sm_90
.address_size 64
.visible .entry generated(.param .u64 input, .param .u64 output, .param .u64 bins, .param .u32 n) {{
.reg .b32 %r<{REGISTERS}>, %t, %u, %rank, %fuel, %round, %tile, %slot;
.reg .b64 %in, %mine, %bins, %local, %wide;
.reg .pred %p;
.local .align 4 .b8 words[{4 * LOCAL_WORDS}];
.shared .align 4 .b8 tile[{4 * self.threads}];
ld.param.u64 %in, [input]; ld.param.u64 %mine, [output]; ld.param.u64 %bins, [bins]; ld.param.u32 %r4, [n];
mov.u32 %r5, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %tid.z; mov.u32 %r3, %ctaid.y; mov.u32 %r6, 0;
mov.u32 %t, %ntid.y; mad.lo.u32 %rank, %r2, %t, %r1; mov.u32 %t, %ntid.x; mad.lo.u32 %rank, %rank, %t, %r5;
mov.u32 %u, %ctaid.x; mad.lo.u32 %r0, %u, %t, %r5;
mad.lo.u32 %u, %r3, {self.grid[0]}, %u; mad.lo.u32 %u, %u, {self.threads}, %rank; mad.wide.u32 %mine, %u, 4, %mine;
mov.u64 %local, words; {clear_local} {clear_shared * self.cooperates}
mov.u32 %round, 0;
again:
{chr(10).join(stages)}
add.u32 %round, %round, 1; setp.lt.u32 %p, %round, {self.rounds}; @%p bra again;
finish: {results}
ret;
}}
"""

    def expected(self):
        """The output and the bins."""
        self.output, self.bins = np.zeros((OUTPUT_ROWS, self.total), np.uint32), np.zeros(BINS, np.uint32)
        for block in range(math.prod(self.grid)):
            shared = [0] * self.threads
            threads = [Thread(self, block, rank, shared) for rank in range(self.threads)]
            for blocks, (_, exchange) in self.stages * self.rounds:
                for thread in threads:
                    at, thread.fuel = 0, 5
                    while not thread.exited and at != len(blocks):
                        at = blocks[at][1](thread)
                        thread.exited = at == "exit"
                exchange([thread for thread in threads if not thread.exited])
            for thread in threads:
                self.output[:REGISTERS, thread.number] = thread.r
        return self.output, self.bins
