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
    """When a step comes to a barrier or shuffle, other threads run. This lets them, and ends the step afterwards."""

    def __init__(self) -> None:
        self.thread: Thread | None = None
        self._waits: Hidden | None = None
        self._command = ""
        self._start = 0, 0

    @staticmethod
    def _place() -> tuple[int, int]:
        frames = kernel_frames()
        return len(frames), frames[0].find_sal().line if frames else 0

    def begin(self) -> None:
        if self._command or not (thread := running_thread()):
            return
        self.cancel()
        self.thread, self._start = thread, self._place()
        self._waits = Hidden("cudaemu_thread_waits", thread)

    def cancel(self) -> None:
        if self._waits:
            self._waits.delete()
        self.thread = self._waits = None

    def end(self, command: str) -> None:
        if self._command:
            return
        self._command = command
        try:
            if self.thread and self._is_waiting():
                self._follow()
                if gdb.selected_thread():
                    announcer.announce()
                    gdb.execute("frame")
        finally:
            self._command = ""
            self.cancel()

    def _is_waiting(self) -> bool:
        return bool(self._waits) and announcer.hit == [self._waits]

    def _follow(self) -> None:
        while self._is_waiting():
            resumes = Hidden("cudaemu_thread_resumes", self.thread)
            try:
                quietly("continue")
                if announcer.hit != [resumes]:
                    return
            finally:
                resumes.delete()
            quietly("finish")
            while not (announcer.hit or self._has_arrived()):
                quietly("step" if self._command == "step" else "next")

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
        if self._fault in self.hit:
            pointer = gdb.parse_and_eval(f"*(const char **) {address_of('cudaemu_fault_message')}")
            print(pointer.string(errors="replace"))
            for frame in kernel_frames()[:1]:
                frame.select()
                gdb.execute("frame")

    def announce(self) -> None:
        before, self._thread = self._thread, running_thread()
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
        # nvcc gives the host a function of each kernel's name, which only launches it.
        function = gdb.newest_frame().function()
        stub = function and f"__device_stub_{function.linkage_name}"
        return not (stub and (gdb.lookup_global_symbol(stub) or gdb.lookup_static_symbol(stub)))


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
    gdb.execute(f"define hook-{step}\npython stepper.begin()\nend")
    gdb.execute(f"define hookpost-{step}\npython stepper.end({step!r})\nend")
