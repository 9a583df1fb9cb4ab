import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudaemu

SOURCE = """
__global__ void fill(int* x) {
    x[threadIdx.x] = 1;
}
__global__ void greet() { printf("hello from %d\\n", threadIdx.x); }
"""


@pytest.fixture(scope="module")
def module():
    return cudaemu.compile(SOURCE)


def test_a_fault_is_raised_once_and_memory_survives(module, capfd):
    bystander = cudaemu.to_device(np.arange(4, dtype=np.int32))
    module["fill"][1, 9](cudaemu.device_array(8, np.int32))
    with pytest.raises(cudaemu.CudaError, match=r"source\.cu:3, block \(0,0,0\) thread \(8,0,0\)") as raised:
        cudaemu.cudaDeviceSynchronize()
    assert raised.value.code == cudaemu.cudaError_t.cudaErrorIllegalAddress == 700
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert capfd.readouterr().err == ""
    module["fill"][1, 2](bystander)
    assert bystander.copy_to_host().tolist() == [1, 1, 2, 3]


def test_a_host_array_is_bounds_checked(module):
    x = np.zeros(8, np.int32)
    with pytest.raises(cudaemu.CudaError, match="out-of-bounds"):
        module["fill"][1, 8](x[:4])
    assert not x[4:].any()


def test_a_read_only_array_is_not_written(module):
    frozen = bytes(16)
    with pytest.raises(cudaemu.CudaError, match="read-only"):
        module["fill"][1, 4](np.frombuffer(frozen, np.int32))
    assert not any(frozen)


def test_printf_goes_through_sys_stdout(module, capsys):
    module["greet"][1, 2]()
    cudaemu.cudaDeviceSynchronize()
    assert capsys.readouterr().out == "hello from 0\nhello from 1\n"


ENDLESS = """
import signal, numpy as np, cudaemu
spin = cudaemu.compile("__global__ void spin(volatile int* go) { while (*go) {} }")["spin"]
spin[1, 1](np.zeros(1, np.int32))
signal.signal(signal.SIGINT, signal.default_int_handler)  # As Jupyter does before each cell.
try:
    spin[4, 32](cudaemu.to_device(np.ones(1, np.int32)))
    print("spinning", flush=True)
    cudaemu.cudaDeviceSynchronize()
except KeyboardInterrupt:
    spin[1, 1](np.zeros(1, np.int32))
    print("carried on")
"""


def test_ctrl_c_stops_an_endless_kernel():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "spinning\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0] == "carried on\n"
        finally:
            process.kill()


def test_a_thread_whose_work_a_fault_may_have_dropped_hears_of_it_once():
    store = cudaemu.compile("__global__ void store(int* p) { *p = 1; }")["store"][1, 1]
    out = cudaemu.to_device(np.zeros(1, np.int32))
    with ThreadPoolExecutor(1) as bystander, ThreadPoolExecutor(1) as idler:
        idler.submit(out.copy_to_host).result()
        bystander.submit(store, out).result()
        with pytest.raises(cudaemu.CudaError):
            store(None)
            cudaemu.cudaDeviceSynchronize()
        with pytest.raises(cudaemu.CudaError, match="null pointer"):
            bystander.submit(out.copy_to_host).result()
        for thread in (bystander, idler):
            assert thread.submit(out.copy_to_host).result() == 1
