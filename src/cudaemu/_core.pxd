from libcpp.memory cimport shared_ptr

from cudaemu._runtime cimport Function, Module


cdef class ModuleHandle:
    cdef shared_ptr[Module] module


cdef class KernelHandle:
    cdef shared_ptr[Function] function
    cdef tuple slots
    cdef size_t parameters_size
