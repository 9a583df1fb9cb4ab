"""Runs inside gdb, in whatever Python that has: it chooses a CUDA thread, follows it, and stops where kernels fault."""

from __future__ import annotations

import contextlib
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import gdb
from gdb.FrameDecorator import FrameDecorator

Index = tuple[int, ...]
SCHEDULER = "cudaemu_run_blocks"
WAITS, RESUMES, CALLS = "cudaemu_thread_waits", "cudaemu_thread_resumes", "cudaemu_thread_calls"
STEPS = ("next", "step", "until", "finish")


class Thread(NamedTuple):
    block: Index
    thread: Index

    def __str__(self) -> str:
        return f"block {spelled(self.block)} thread {spelled(self.thread)}"


def spelled(index: Index) -> str:
    return f"({','.join(map(str, index))})"


def kernel_frames() -> list[gdb.Frame]:
    """The frames of the running kernel and its device functions, innermost first; none in host code."""
    frames: list[gdb.Frame] = []
    frame: gdb.Frame | None = gdb.newest_frame() if gdb.selected_thread() else None
    while frame and frame.name() != SCHEDULER:
        frames = [*frames, frame] if frame.type() == gdb.INLINE_FRAME else []
        frame = frame.older()
    return frames if frame else []


def running_thread() -> Thread | None:
    frames = kernel_frames()
    if not frames:
        return None
    return Thread(
        *(tuple(int(frames[-1].read_var(name)[axis]) for axis in "xyz") for name in ("blockIdx", "threadIdx"))
    )


def quietly(command: str) -> None:
    gdb.execute(f"with suppress-cli-notifications on -- {command}", to_string=True)


def address_of(symbol: str) -> int:
    return int(gdb.parse_and_eval(f"(unsigned long) &{symbol}"))


def first_argument() -> int:
    frame = gdb.newest_frame()
    return int(frame.read_register("x0" if "aarch64" in frame.architecture().name() else "rdi"))


class Hidden(gdb.Breakpoint):
    """A silent breakpoint on one of cudaemu's own functions."""

    def __init__(self, function: str, thread: Thread | None = None) -> None:
        self.cuda_thread = thread
        super().__init__(function, internal=True)
        self.silent = True

    def stop(self) -> bool:
        return self.cuda_thread is None or self.cuda_thread == running_thread()


class Choice(gdb.Command):
    """Choose the CUDA threads that breakpoints stop in, or show the running one.

    Usage: cuda [block X[,Y[,Z]] | block all] [thread X[,Y[,Z]] | thread all]
    """

    def __init__(self) -> None:
        super().__init__("cuda", gdb.COMMAND_RUNNING)
        self.indices: dict[str, Index | None] = {"block": None, "thread": None}

    def invoke(self, argument: str, from_tty: bool) -> None:
        part = r"(block|thread)\s+(all|\(?\d{1,10}(?:,\s*\d{1,10}){0,2}\)?)\s*"
        if not re.fullmatch(f"(?:{part})*", argument):
            raise gdb.GdbError("usage: cuda [block X[,Y[,Z]] | block all] [thread X[,Y[,Z]] | thread all]")
        for kind, text in re.findall(part, argument):
            self.indices[kind] = None if text == "all" else (*map(int, re.findall(r"\d+", text)), 0, 0)[:3]
        self.tell_engine()
        chosen = (f"{kind} {spelled(index)}" if index else f"every {kind}" for kind, index in self.indices.items())
        print(f"Breakpoints stop in {', '.join(chosen)}.")
        if thread := running_thread():
            print(f"This is {thread}.")

    def tell_engine(self) -> None:
        with contextlib.suppress(gdb.error):  # The program has not loaded cudaemu yet.
            block = struct.pack("3q", *(self.indices["block"] or (-1, 0, 0)))
            gdb.selected_inferior().write_memory(address_of("cudaemu_chosen_block"), block)

    def includes(self, thread: Thread) -> bool:
        return all(self.indices[kind] in (None, index) for kind, index in thread._asdict().items())


class Stepper:
    """Keeps a step in its thread, and lets it pass calls quickly.

    gdb would follow a barrier or shuffle into the next thread, and go through an inlined call by single instructions.
    So a step stops silently at either, runs to where the thread comes back, and is finished from there.
    """

    def __init__(self) -> None:
        self.thread: Thread | None = None
        self._detours: list[Hidden] = []
        self._command = ""
        self._start = 0, 0
        self._is_following = False  # The steps that it takes itself run the hooks too.

    @staticmethod
    def _place() -> tuple[int, int]:
        frames = kernel_frames()
        return len(frames), frames[0].find_sal().line if frames else 0

    def begin(self, command: str) -> None:
        if self._is_following:
            return
        self.cancel()
        if thread := running_thread():
            self.thread, self._command, self._start = thread, command, self._place()
            self._detours = [Hidden(name, thread) for name in ([WAITS] if command == "step" else [WAITS, CALLS])]

    def cancel(self) -> None:
        for detour in self._detours:
            detour.delete()
        self.thread, self._detours = None, []

    def end(self) -> None:
        if self._is_following:
            return
        self._is_following = True
        try:
            if self._detour():
                self._follow()
                self._show_stop()
        finally:
            self._is_following = False
            self.cancel()

    def _detour(self) -> Hidden | None:
        return next((detour for detour in self._detours if announcer.hit == [detour]), None)

    def _follow(self) -> None:
        while detour := self._detour():
            if not self._run_to(RESUMES if detour.location == WAITS else f"*{first_argument()}"):
                return
            quietly("finish")
            while not (announcer.hit or self._has_arrived()):
                quietly("step" if self._command == "step" else "next")

    def _run_to(self, location: str) -> bool:
        """False if something else stopped the program first."""
        target = Hidden(location, self.thread)
        for detour in self._detours:
            detour.enabled = False
        try:
            quietly("continue")
            return announcer.hit == [target]
        finally:
            target.delete()
            for detour in self._detours:
                detour.enabled = True

    def _show_stop(self) -> None:
        if not gdb.selected_thread():
            print("[The program has ended]")
        elif not announcer.explain_fault():
            *header, line = gdb.execute("frame", to_string=True).splitlines()
            print(*(header if self._place()[0] != self._start[0] else ()), line, sep="\n")
            announcer.announce(unless=self.thread)
            gdb.execute("display")

    def _has_arrived(self) -> bool:
        (depth, line), (first_depth, first_line) = self._place(), self._start
        if running_thread() != self.thread or depth < first_depth:
            return True
        if self._command == "step":
            return (depth, line) != self._start
        return self._command != "finish" and depth == first_depth and line != first_line


class Announcer:
    """Says which thread a stop is in, whenever that changes, and why a kernel has faulted."""

    def __init__(self) -> None:
        self.hit: list[gdb.Breakpoint] = []
        self._thread: Thread | None = None
        self._fault: Hidden | None = None

    def watch_for_faults(self, loaded: gdb.NewObjFileEvent) -> None:
        if not self._fault and str(loaded.new_objfile.filename).endswith("libcudaemu.so"):
            self._fault = Hidden("cudaemu_fault")

    def stopped(self, event: gdb.StopEvent) -> None:
        self.hit = list(getattr(event, "breakpoints", ()))
        self.announce()
        self.explain_fault()

    def explain_fault(self) -> bool:
        if self._fault not in self.hit:
            return False
        pointer = gdb.parse_and_eval(f"*(const char **) {address_of('cudaemu_fault_message')}")
        print(pointer.string(errors="replace"))
        for frame in kernel_frames()[:1]:
            frame.select()
            gdb.execute("frame")
        return True

    def announce(self, unless: Thread | None = None) -> None:
        before, self._thread = unless or self._thread, running_thread()
        if self._thread and self._thread != before:
            print(f"[In {self._thread}]")

    def exited(self, _: gdb.ExitedEvent) -> None:
        self.hit, self._thread = [], None


class Chosen(gdb.Function):
    """Whether the running CUDA thread is one that the `cuda` command chose. True in host code."""

    def __init__(self) -> None:
        super().__init__("_chosen")

    def invoke(self, *_: gdb.Value) -> bool:
        if thread := running_thread():
            return thread == stepper.thread if stepper.thread else choice.includes(thread)
        if "cudaemu::" in str(gdb.newest_frame().name()):  # `break add` finds our own functions of that name too.
            return False
        # nvcc gives the host a function of each kernel's name, which only launches it.
        if not (function := gdb.newest_frame().function()):
            return True
        stubs = f"__device_stub_{function.linkage_name}", f"__wrapper__device_stub_{gdb.newest_frame().name()}"
        return not any(gdb.lookup_global_symbol(stub) or gdb.lookup_static_symbol(stub) for stub in stubs)


class BrieflyNamed(FrameDecorator):
    """gdb's own decorator repeats the parameters' types."""

    def function(self) -> str:
        return str(self.inferior_frame().name())


class KernelFramesOnly:
    """Keeps the engine out of a kernel's backtrace. `backtrace -no-filters` has it all."""

    name, priority, enabled = "cudaemu", 100, True

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        ours = kernel_frames()
        return (BrieflyNamed(frame) for frame in frames if frame.inferior_frame() in ours) if ours else frames


def restrict_to_chosen(point: gdb.Breakpoint) -> None:
    condition = point.condition or ""
    if point.visible and point.type == gdb.BP_BREAKPOINT and not point.pending and "$_chosen()" not in condition:
        point.condition = f"$_chosen() && ({condition})" if condition else "$_chosen()"


choice, stepper, announcer = Choice(), Stepper(), Announcer()
Chosen()
gdb.frame_filters["cudaemu"] = KernelFramesOnly()
gdb.events.stop.connect(announcer.stopped)
gdb.events.exited.connect(announcer.exited)
gdb.events.new_objfile.connect(announcer.watch_for_faults)
gdb.events.new_objfile.connect(lambda _: choice.tell_engine())
gdb.events.before_prompt.connect(lambda *_: stepper.cancel())  # A step that fails runs no hook afterwards.
gdb.events.breakpoint_created.connect(restrict_to_chosen)
gdb.events.breakpoint_modified.connect(restrict_to_chosen)
for step in STEPS:
    gdb.execute(f"define hook-{step}\npython stepper.begin({step!r})\nend")
    gdb.execute(f"define hookpost-{step}\npython stepper.end()\nend")
