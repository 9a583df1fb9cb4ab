import subprocess
import sys

import numpy as np
import pytest

import cudaemu

STORE = '// caf\xe9\n#include "value.h"\n__global__ void store(int* out) {\n out[threadIdx.x] = VALUE + \\\n N;\n}'


def stored(kernel):
    out = np.zeros(1, np.int32)
    kernel[1, 1](out)
    return out[0]


@pytest.mark.parametrize(("compiler", "mark"), [("nvrtc", b""), (None, b"\xef\xbb\xbf")])
def test_a_file_as_windows_saves_it_in_an_awkward_folder(tmp_path, compiler, mark):
    folder = tmp_path / "mes données, $HOME"
    folder.mkdir()
    (folder / "value.h").write_bytes(mark + b"#define VALUE 40\r\n")  # Only nvcc reads a header with a mark.
    (folder / "störe.cu").write_bytes(b"\xef\xbb\xbf" + STORE.replace("\n", "\r\n").encode("latin-1"))
    kernel = cudaemu.compile(folder / "störe.cu", ["-D", "N=2"], compiler=compiler)["store"]
    assert stored(kernel) == 42
    with pytest.raises(cudaemu.CudaError, match=r"störe\.cu:4"):
        kernel[1, 2](np.zeros(1, np.int32))


def test_host_headers_and_host_code_are_accepted():
    source = "#include <cstdint>\ntemplate <int N> __global__ void k(int32_t* out) { *out = N; }\nint main() {}"
    assert stored(cudaemu.compile(source, names=["k<3 + 4>"])["k<3+4>"]) == 7


def test_a_source_error_has_the_compilers_message_and_the_fix():
    with pytest.raises(cudaemu.CompileError) as raised:
        cudaemu.compile('extern "C" __global__ void k() {\n  nonsense();\n}\nint main() { cudaThreadSynchronize(); }')
    assert 'source.cu(2): error: identifier "nonsense" is undefined' in str(raised.value)
    assert "use cudaDeviceSynchronize" in str(raised.value)


def test_carriage_returns_alone_end_lines():
    assert stored(cudaemu.compile("// A comment.\r__global__ void k(int* out) { *out = __LINE__; }")["k"]) == 2


def test_utf16_is_refused_by_name(tmp_path):
    (tmp_path / "wide.cu").write_text("__global__ void k() {}", "utf-16")
    with pytest.raises(cudaemu.CompileError, match="UTF-16"):
        cudaemu.compile(tmp_path / "wide.cu")


def test_a_file_name_is_not_taken_for_source():
    with pytest.raises(TypeError, match="pass Path"):
        cudaemu.compile("kernels/saxpy.cu")


def test_kernels_are_found_by_any_of_their_names():
    module = cudaemu.compile(
        """
        __global__ void put(int* out) { *out = 1; }
        __global__ void put(int* out, const float*) { *out = 2; }
        namespace inner { __global__ void put(int* out) { *out = 3; } }
        namespace { __global__ void hidden(int* out) { *out = 4; } }
        template <class T> __global__ void size(int* out) { *out = sizeof(T); }
        // extern "C" __global__ void commented_out(int* out);
        """,
        names=["size<double>"],
    )
    names = {"put(int*)": 1, "_Z3putPi": 1, "inner::put": 3, "hidden": 4, "size": 8, "size< double >": 8}
    assert {name: stored(module[name]) for name in names} == names
    assert module["put(int *, const float *)"].mangled_name == "_Z3putPiPKf"
    assert set(module) == {"put(int*)", "put(int*, float const*)", "inner::put", "hidden", "size<double>"}
    with pytest.raises(KeyError, match="give the signature"):
        module["put"]
    with pytest.raises(KeyError, match=r"names=\['size<int>'\]"):
        module["size<int>"]


def test_ptx_loads_from_text_and_from_a_file(tmp_path):
    ptx = cudaemu.compile('extern "C" __global__ void k(int* out) { *out = 5; }').ptx
    (tmp_path / "k.ptx").write_text(ptx, "utf-8-sig", newline="\r\n")
    assert stored(cudaemu.load(ptx)["k"]) == stored(cudaemu.load(tmp_path / "k.ptx")["k"]) == 5
    with pytest.raises(cudaemu.CudaError) as raised:
        cudaemu.load(ptx.replace("ret;", "retire;"))
    assert raised.value.code == cudaemu.cudaError_t.cudaErrorInvalidPtx


def test_importing_loads_nothing_heavy():
    script = """
import sys, cudaemu
from cudaemu import cache
assert not {"numpy", "cudaemu._core"} & set(sys.modules)
cudaemu.cudaDeviceSynchronize()
maps = open("/proc/self/maps").read()
assert not [name for name in ("llvmlite", "libcudart", "libcuda.", "libnvrtc") if name in maps]
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
