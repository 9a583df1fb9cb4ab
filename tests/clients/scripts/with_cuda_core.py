"""cuda.core after cudaemu.install(), checked against NumPy."""

import numpy as np
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

import cudaemu

cudaemu.install()

device = Device()
device.set_current()
stream = device.create_stream()
source = "template <class T> __global__ void scale(T* x, T factor) { x[threadIdx.x] *= factor; }"
values = np.arange(100, dtype=np.float32)

for form in ("ptx", "cubin"):
    program = Program(source, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
    kernel = program.compile(form, name_expressions=["scale<float>"]).get_kernel("scale<float>")
    array = cudaemu.to_device(values)
    buffer = device.allocate(values.nbytes, stream=stream)
    launch(stream, LaunchConfig(grid=1, block=100), kernel, array.address, np.float32(3))
    stream.sync()
    buffer.close(stream)
    assert np.array_equal(array.copy_to_host(), 3 * values)
    print(form)
