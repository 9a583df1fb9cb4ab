"""libcuda's exports, held against the toolkit's headers."""

import re
import subprocess
import sys

import pytest

from cudaemu.toolchain.toolkit import emulated_libraries, toolkit_root

LIBRARY = emulated_libraries() / "libcuda.so.1"
INCLUDE = toolkit_root() / "include"


def in_a_new_process(code):
    """Loading the driver here would change what other tests see."""
    prologue = f"from ctypes import *\ndriver = CDLL({str(LIBRARY)!r})\n"
    return subprocess.run([sys.executable, "-c", prologue + code], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("flags", [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]], ids=["legacy", "per-thread"])
def test_each_function_of_the_header_is_exported_and_is_what_its_name_finds(flags):
    names = sorted(set(re.findall(r"CUDAAPI (cu\w+)\(", (INCLUDE / "cuda.h").read_text())))
    source = "#include <cuda.h>\n" + "".join(f'"{name}" {name}\n' for name in names)
    command = ["g++", "-E", "-P", f"-I{INCLUDE}", *flags, "-x", "c++", "-"]
    expanded = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    declared = set(re.findall(r"(?<!inline )CUresult (cu\w+)\(", expanded))
    symbols = {name: symbol for name, symbol in re.findall(r'"(cu\w+)" (\w+)', expanded) if symbol in declared}
    assert len(symbols) > 400
    done = in_a_new_process(f"""
for name, symbol in {symbols}.items():
    found = c_void_p()
    driver.cuGetProcAddress_v2(name.encode(), byref(found), 13000, c_uint64({2 if flags else 0}), None)
    if cast(getattr(driver, symbol), c_void_p).value != found.value:
        print(name)
""")
    assert done.returncode == 0, done.stderr
    # The header declares a newer form of some under a name of its own, which the older name then finds.
    differing = set(done.stdout.split())
    assert {name for name in differing if f"{name}_v2" not in names and not re.search(r"_v\d$", name)} <= {
        "cuGraphInstantiate"  # A macro for cuGraphInstantiateWithFlags.
    }


def test_errors_have_the_headers_names():
    expected = dict(re.findall(r"(CUDA_(?:SUCCESS|ERROR_\w+)) += (\d+)", (INCLUDE / "cuda.h").read_text()))
    done = in_a_new_process(f"""
for code in {list(map(int, expected.values()))}:
    name = c_char_p()
    driver.cuGetErrorName(code, byref(name))
    print(name.value.decode())
""")
    assert done.stdout.split() == list(expected), done.stderr


def test_a_missing_call_says_its_name_and_fails_the_program():
    done = in_a_new_process("print(driver.cuMulticastCreate(None, None))")
    assert (done.stdout, done.returncode) == ("801\n", 1)
    assert "cuMulticastCreate is not implemented" in done.stderr


def test_a_stream_waits_for_a_word_that_the_host_writes():
    done = in_a_new_process("""
import time
context, stream, word = c_void_p(), c_void_p(), POINTER(c_uint)()
driver.cuInit(0), driver.cuCtxCreate_v4(byref(context), None, 0, 0), driver.cuStreamCreate(byref(stream), 1)
driver.cuMemAllocHost_v2(byref(word), c_size_t(8))
word[0] = word[1] = 0
driver.cuStreamWaitValue32_v2(stream, word, 3, 0)
driver.cuStreamWriteValue32_v2(stream, byref(word.contents, 4), 7, 0)
time.sleep(0.02)
print(driver.cuStreamQuery(stream), word[1])
word[0] = 4
print(driver.cuStreamSynchronize(stream), word[1])
""")
    assert done.stdout == "600 0\n0 7\n", done.stderr
