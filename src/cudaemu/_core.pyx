# cython: auto_pickle=False, c_string_type=bytes
"""The C++ runtime for cudaemu.api, which has the checks and conveniences. _core.pyi describes each name."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp cimport bool
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.utility cimport move

from cudaemu cimport _runtime as rt

import atexit
import threading
from operator import index

interruption = threading.local()

cdef int DEVICE_TO_HOST = 2


def error_table():
    cdef rt.ErrorTable table = rt.all_errors()
    return [(table[i].code, table[i].name.decode(), table[i].message.decode()) for i in range(table.size())]


def demangle(str name):
    return rt.demangle(name.encode()).decode()


def function_at(uint64_t address):
    entry = rt.find_in_function_table(address)
    return entry.value().function.name.decode() if entry.has_value() else None


def is_allocated(uint64_t address):
    return rt.find_allocation(address).get() != NULL


def synchronize():
    with nogil:
        rt.current_context().synchronize()
        rt.confirm_queued_work(True)


def reset():
    with nogil:
        rt.current_context().reset()


cdef class StreamHandle:
    cdef shared_ptr[rt.Stream] stream

    def __cinit__(self):
        self.stream = rt.Stream.create()

    def synchronize(self):
        with nogil:
            self.stream.get().synchronize()
            rt.confirm_queued_work(False)

    def query(self):
        return self.stream.get().query()

    def wait(self, EventHandle event not None):
        with nogil:
            self.stream.get().wait(event.event.get()[0])


cdef shared_ptr[rt.Stream] stream_or_default(StreamHandle stream) except *:
    return rt.find_stream(NULL) if stream is None else stream.stream


cdef class EventHandle:
    cdef shared_ptr[rt.Event] event

    def __cinit__(self):
        self.event = rt.Event.create()

    def record(self, StreamHandle stream=None):
        queue = stream_or_default(stream)
        with nogil:
            self.event.get().record(queue.get()[0])

    def synchronize(self):
        with nogil:
            self.event.get().synchronize()
            rt.confirm_queued_work(False)

    def query(self):
        return self.event.get().query()

    def elapsed_since(self, EventHandle start not None):
        return self.event.get().elapsed_since(start.event.get()[0])


@cython.final
cdef class Allocation:
    cdef shared_ptr[rt.Allocation] allocation

    def __cinit__(self, uint64_t size):
        with nogil:
            self.allocation = rt.allocate(rt.working_context()[0], rt.MemoryKind.device, size)

    def __dealloc__(self):
        if self.allocation:
            rt.release_when_unused(self.allocation)

    @property
    def address(self):
        return self.allocation.get().address


cdef class TypedPointer:
    cdef readonly uint64_t address
    cdef readonly object dtype

    def __init__(self, uint64_t address, dtype):
        self.address = address
        self.dtype = dtype


def copy(uint64_t to, uint64_t source, uint64_t size, int direction, StreamHandle stream):
    queue = stream_or_default(stream)
    with nogil:
        rt.note_queued_work()
        rt.copy(queue.get()[0], to, source, size, <rt.Direction>direction, rt.Mode.synchronous)
        rt.confirm_queued_work(stream is None and direction == DEVICE_TO_HOST)  # The other copies may not wait.


cdef class ModuleHandle:
    def __init__(self, list pieces, bool relocatable, bool checked):
        cdef rt.Image image
        image.pieces = pieces
        image.relocatable = relocatable
        image.checked = checked
        with nogil:
            self.module = rt.make_module(move(image))

    def functions(self):
        cdef const rt.FunctionInfo* function
        rows = []
        for i in range(self.module.get().manifest().functions.size()):
            function = &self.module.get().manifest().functions[i]
            if function.defined:
                address = self.module.get().address_of(function[0])
                rows.append((function.name.decode(), address, function.is_kernel, function.address_taken))
        return rows

    def variables(self):
        cdef const rt.VariableInfo* variable
        rows = []
        for i in range(self.module.get().manifest().variables.size()):
            variable = &self.module.get().manifest().variables[i]
            rows.append((variable.name.decode(), variable.type.decode(), variable.size))
        return rows

    def locate(self, str name):
        cdef const rt.VariableInfo* variable = self.module.get().find_variable(name.encode())
        cdef rt.Region region
        if variable == NULL:
            raise KeyError(name)
        with nogil:
            region = self.module.get().locate(rt.working_context()[0], variable[0])
        return region.address


include "_launch.pxi"


cdef bool serve(const string& request, string& reply) noexcept with gil:
    try:
        from cudaemu.compiler import service
        reply.assign(<string><bytes>service.serve(request))
        return True
    except BaseException as error:
        interruption.error = error
        return False


cdef void print_text(const string& text) noexcept with gil:
    print(text.decode("utf-8", "replace"), end="")


def disconnect():
    """The runtime outlives the interpreter, and must not call into it then."""
    rt.set_compiler(NULL)
    rt.set_printf_sink(NULL)


rt.set_compiler(serve)
rt.set_printf_sink(print_text)
rt.stop_kernels_on_interrupt()
atexit.register(disconnect)
