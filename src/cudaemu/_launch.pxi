# Launches. Arguments that need no thought are packed here, since Python would take longer than the launch itself.


cdef class Slot:
    cdef size_t offset, size
    cdef public bool takes_int, takes_float
    cdef public long long lowest, highest
    cdef public object scalar_type, pointer_dtype

    def __init__(self, size_t offset, size_t size):
        self.offset = offset
        self.size = size

    cdef bool pack_quickly(self, value, char* to) except? False:
        cdef long long integer
        cdef double real
        cdef float single
        cdef int overflow
        cdef Py_buffer view
        if type(value) is int and self.takes_int:
            integer = PyLong_AsLongLongAndOverflow(value, &overflow)
            if overflow or not self.lowest <= integer <= self.highest:
                return False
            memcpy(to, &integer, self.size)
        elif type(value) is float and self.takes_float:
            real = value
            if self.size == sizeof(double):
                memcpy(to, &real, sizeof(real))
            elif fabs(real) <= FLT_MAX:
                single = <float>real
                memcpy(to, &single, sizeof(single))
            else:
                return False
        elif type(value) is self.scalar_type:
            PyObject_GetBuffer(value, &view, PyBUF_SIMPLE)
            memcpy(to, view.buf, self.size)
            PyBuffer_Release(&view)
        elif isinstance(value, TypedPointer) and (<TypedPointer>value).dtype is self.pointer_dtype:
            memcpy(to, &(<TypedPointer>value).address, sizeof(uint64_t))
        else:
            return False
        return True


cdef class KernelHandle:
    def __init__(self, ModuleHandle module not None, str name):
        self.function = module.module.get().find_kernel(name.encode())
        if not self.function:
            raise KeyError(name)

    def _layout(self):
        cdef const rt.FunctionInfo* info = &self.function.get().info()
        return [
            (info.parameters[i].offset, info.parameters[i].size, info.parameter_types[i].decode())
            for i in range(info.parameters.size())
        ]

    def __getitem__(self, shape):
        if type(shape) is not tuple or not 2 <= len(<tuple>shape) <= 4:
            raise TypeError("launch with kernel[grid, block], or kernel[grid, block, shared_bytes, stream]")
        return configure(self, <tuple>shape)

    def _configure(self, tuple shape, cluster, bool cooperative):
        launcher = configure(self, shape)
        launcher.config.cooperative = cooperative
        if cluster is not None:
            launcher.config.cluster = dimensions(cluster, "cluster")
        return launcher


cdef Launcher configure(KernelHandle kernel, tuple shape):
    cdef Launcher launcher = Launcher.__new__(Launcher)
    cdef Slot slot
    if kernel.slots is None:
        slots = tuple(kernel.parameters)
        kernel.parameters_size = max([slot.offset + slot.size for slot in slots], default=0)
        kernel.slots = slots
    launcher.kernel = kernel
    launcher.config.grid = dimensions(shape[0], "grid")
    launcher.config.block = dimensions(shape[1], "block")
    if len(shape) > 2:
        launcher.config.dynamic_shared = count(shape[2], "shared_bytes")
    if len(shape) > 3:
        if isinstance(shape[3], StreamHandle):
            launcher.stream = shape[3]
        elif shape[3] is not None and shape[3] != 0:
            raise TypeError(f"the stream must be a cudaemu.Stream or None, not {shape[3]!r}")
    return launcher


cdef rt.Dim3 dimensions(value, str what) except *:
    cdef rt.Dim3 result
    if not isinstance(value, (tuple, list)):
        result.x = count(value, what)
        return result
    if not 1 <= len(value) <= 3:
        raise ValueError(f"{what} must have one to three dimensions, not {value!r}")
    result.x = count(value[0], what)
    result.y = count(value[1], what) if len(value) > 1 else 1
    result.z = count(value[2], what) if len(value) > 2 else 1
    return result


cdef uint32_t count(value, str what) except? 0:
    try:
        return value if type(value) is int else index(value)
    except TypeError:
        raise TypeError(f"{what} takes integers, not {value!r}") from None
    except OverflowError:
        raise ValueError(f"{what} takes integers from 0 to 2**32 - 1, not {value}") from None


@cython.final
cdef class Launcher:
    cdef KernelHandle kernel
    cdef rt.LaunchConfig config
    cdef StreamHandle stream

    def __init__(self):
        raise TypeError("a Launcher comes from kernel[grid, block]")

    def __call__(self, *arguments):
        cdef rt.Launch launch
        cdef rt.Region region
        cdef Slot slot
        cdef char* to
        cdef bytes packed
        cdef list borrowed = None
        if len(arguments) != len(self.kernel.slots):
            raise self.kernel._wrong_count(len(arguments))
        launch.parameters.resize(self.kernel.parameters_size)
        for i in range(len(arguments)):
            slot = self.kernel.slots[i]
            to = <char*>launch.parameters.data() + slot.offset
            if not slot.pack_quickly(arguments[i], to):
                borrowed = borrowed or []
                packed = slot.pack(arguments[i], borrowed)
                memcpy(to, <const char*>packed, min(slot.size, <size_t>len(packed)))
        for array in borrowed or ():
            region.address = array.ctypes.data
            region.size = array.nbytes
            region.host = <rt.byte*>region.address
            region.writable = array.flags.writeable
            launch.borrowed.push_back(region)

        launch.kernel = self.kernel.function
        launch.config = self.config
        launch.quiet = True
        cdef bool waits = not launch.borrowed.empty()
        queue = stream_or_default(self.stream)
        with nogil:
            rt.note_queued_work()
            rt.launch(queue.get()[0], move(launch))
            if waits:
                queue.get().synchronize()
                rt.confirm_queued_work(self.stream is None)
