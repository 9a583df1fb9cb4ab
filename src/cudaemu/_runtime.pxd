# The C++ runtime, as the extension modules see it.

from libc.stdint cimport uint32_t, uint64_t
from libcpp cimport bool
from libcpp.memory cimport shared_ptr
from libcpp.optional cimport optional
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "<cstddef>" namespace "std" nogil:
    ctypedef unsigned char byte


cdef extern from "runtime/error.h" namespace "cudaemu" nogil:
    cdef cppclass ErrorInfo:
        int code
        const char* name
        const char* message

    cdef cppclass ErrorTable "std::span<const cudaemu::ErrorInfo>":
        size_t size()
        const ErrorInfo& operator[](size_t)

    ErrorTable all_errors()


cdef extern from "python/bridge.h" namespace "cudaemu::python":
    void raise_in_python()


cdef extern from "engine/environment.h" namespace "cudaemu::engine" nogil:
    cdef cppclass Dim3:
        uint32_t x, y, z

    cdef cppclass Region:
        uint64_t address, size
        byte* host
        bool writable


cdef extern from "runtime/stream.h" namespace "cudaemu" nogil:
    cdef cppclass Event

    cdef cppclass Stream:
        @staticmethod
        shared_ptr[Stream] create() except +raise_in_python
        void wait(Event&) except +raise_in_python
        void synchronize() except +raise_in_python
        bool query() except +raise_in_python

    cdef cppclass Event:
        @staticmethod
        shared_ptr[Event] create() except +raise_in_python
        void record(Stream&) except +raise_in_python
        void synchronize() except +raise_in_python
        bool query() except +raise_in_python
        float elapsed_since(Event&) except +raise_in_python

    shared_ptr[Stream] find_stream(const void*) except +raise_in_python


cdef extern from "runtime/context.h" namespace "cudaemu" nogil:
    cdef cppclass Context:
        void synchronize() except +raise_in_python
        void reset() except +raise_in_python

    # The functions return references, which Cython would copy.
    Context* current_context "&cudaemu::current_context"() except +raise_in_python
    Context* working_context "&cudaemu::working_context"() except +raise_in_python


cdef extern from "runtime/recovery.h" namespace "cudaemu" nogil:
    void note_queued_work()
    void confirm_queued_work(bool all) except +raise_in_python


cdef extern from "runtime/memory.h" namespace "cudaemu" nogil:
    cdef cppclass Allocation:
        uint64_t address

    cdef enum class MemoryKind:
        device

    shared_ptr[Allocation] allocate(Context&, MemoryKind, uint64_t) except +raise_in_python
    shared_ptr[Allocation] find_allocation(uint64_t) except +raise_in_python


cdef extern from "python/bridge.h" namespace "cudaemu::python" nogil:
    void release_when_unused(shared_ptr[Allocation])


cdef extern from "runtime/copy.h" namespace "cudaemu" nogil:
    cdef enum class Direction:
        pass

    cdef enum class Mode:
        synchronous

    void copy(Stream&, uint64_t, uint64_t, uint64_t, Direction, Mode) except +raise_in_python


cdef extern from "runtime/launch.h" namespace "cudaemu" nogil:
    cdef cppclass Launchable:
        cppclass Parameter:
            uint32_t offset, size, gpu_offset

    cdef cppclass LaunchConfig:
        Dim3 grid, block, cluster
        uint64_t dynamic_shared
        bool cooperative

    cdef cppclass Launch:
        shared_ptr[Function] kernel  # Only ever assigned to.
        LaunchConfig config
        vector[byte] parameters
        vector[Region] borrowed
        bool quiet

    void launch(Stream&, Launch) except +raise_in_python
    void stop_kernels_on_interrupt() except +raise_in_python


cdef extern from "runtime/module.h" namespace "cudaemu" nogil:
    cdef cppclass Image:
        vector[string] pieces
        bool relocatable, checked

    cdef cppclass VariableInfo:
        string name, type
        uint64_t size

    cdef cppclass FunctionInfo:
        string name
        bool is_kernel, defined, address_taken
        vector[Launchable.Parameter] parameters
        vector[string] parameter_types

    cdef cppclass Manifest:
        vector[VariableInfo] variables
        vector[FunctionInfo] functions

    cdef cppclass Function:
        const FunctionInfo& info()

    cdef cppclass Module:
        const Manifest& manifest()
        shared_ptr[Function] find_kernel(string) except +raise_in_python
        const VariableInfo* find_variable(string)
        Region locate(Context&, const VariableInfo&) except +raise_in_python
        uint64_t address_of(const FunctionInfo&)

    shared_ptr[Module] make_module "std::make_shared<cudaemu::Module>"(Image) except +raise_in_python


cdef extern from "runtime/function_table.h" namespace "cudaemu" nogil:
    cdef cppclass TableEntry:
        const FunctionInfo* function

    optional[TableEntry] find_in_function_table(uint64_t) except +raise_in_python
    string demangle(string) except +raise_in_python


cdef extern from "runtime/compiler_link.h" namespace "cudaemu" nogil:
    void set_compiler(bool (*)(const string&, string&) noexcept nogil)


cdef extern from "runtime/device_calls.h" namespace "cudaemu" nogil:
    void set_printf_sink(void (*)(const string&) noexcept nogil)
