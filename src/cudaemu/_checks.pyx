# cython: auto_pickle=False, c_string_type=bytes
"""The checker, for cudaemu.api.checking."""

from cpython.pystate cimport PyThreadState
from libcpp.string cimport string

import atexit
import os
import sys


cdef extern from "Python.h" nogil:
    PyThreadState* PyGILState_GetThisThreadState()


cdef extern from "checks/checker.h" namespace "cudaemu::checks" nogil:
    void begin_session(const string& kinds) except +
    string end_session() except +


cdef extern from "checks/findings.h" namespace "cudaemu::checks" nogil:
    unsigned parse_kinds(const string& kinds) except +
    void set_stack_source(string (*source)() noexcept nogil)


cdef extern from "engine/report.h" namespace "cudaemu::engine" nogil:
    void keep_source "cudaemu::engine::remember_source"(const string& name, const string& text) except +


cdef int MOST_FRAMES = 6


def begin(str kinds):
    begin_session(kinds.encode())


def end():
    return end_session()


def validate(str kinds):
    parse_kinds(kinds.encode())


def remember_source(str name, bytes text):
    keep_source(os.fsencode(name), text)


cdef string describe_stack() noexcept with gil:
    lines = []
    try:
        frame = sys._getframe()
    except ValueError:  # The thread is running no Python code.
        frame = None
    while frame is not None and len(lines) < MOST_FRAMES:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "_pytest":
            break
        if package not in ("cudaemu", "runpy"):
            lines.append(f"{frame.f_code.co_name}\t{frame.f_code.co_filename}\t{frame.f_lineno}")
        frame = frame.f_back
    return os.fsencode("\n".join(lines))


# The runtime's own threads never take the GIL.
cdef string python_stack() noexcept nogil:
    return describe_stack() if PyGILState_GetThisThreadState() != NULL else string()


def disconnect():
    set_stack_source(NULL)


set_stack_source(python_stack)
atexit.register(disconnect)
