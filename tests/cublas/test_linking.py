"""Programs that are built against NVIDIA's headers."""

import re
import subprocess

import pytest

from cudaemu.toolchain.toolkit import emulated_libraries, toolkit_root

PROGRAM = r"""
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>

int main() {
    cublasHandle_t handle;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    float* x;
    float alpha = 3;
    cublasCreate(&handle);
    cudaStreamCreate(&stream);
    cublasSetStream(handle, stream);
    cudaMallocManaged(&x, 2 * sizeof(float));
    x[0] = 1, x[1] = 2;

    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cublasSscal(handle, 2, &alpha, x, 1);
    cudaStreamEndCapture(stream, &graph);
    alpha = 0;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    cublasSasum(handle, 2, x, 1, &alpha);
    printf("%g %s\n", alpha, cublasGetStatusName(cublasSrotmg(handle, x, x, x, x, x)));
}
"""


def test_routines_are_captured_in_graphs_and_a_missing_one_is_named(cli, tmp_path):
    (tmp_path / "main.cpp").write_text(PROGRAM)
    done = cli("run", tmp_path / "main.cpp", "-lcublas", "-lcufft")
    assert (done.stdout, done.returncode) == ("27 CUBLAS_STATUS_NOT_SUPPORTED\n", 1), done.stderr
    assert "cublasSrotmg_v2 is not implemented" in done.stderr


def test_a_call_into_another_closed_library_fails_the_link_by_name(cli, tmp_path):
    (tmp_path / "main.c").write_text("int cusparseCreate(void*);\nint main() { return cusparseCreate(0); }\n")
    done = cli("exec", "--", "gcc", "main.c", "-lcusparse", cwd=tmp_path)
    assert done.returncode != 0
    assert "cusparse is one of NVIDIA's closed libraries" in done.stderr


@pytest.mark.parametrize(
    ("name", "headers"), [("cublas", ["cublas_api.h", "cublasXt.h"]), ("cublasLt", ["cublasLt.h"])]
)
def test_the_exports_are_the_headers_functions(name, headers):
    text = "".join((toolkit_root() / "include" / header).read_text() for header in headers)
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", emulated_libraries() / f"lib{name}.so.13"], text=True
    )
    assert set(re.findall(r" T (\w+)", listing)) == set(re.findall(r"CUBLASWINAPI\s+(cublas\w+)\s*\(", text))
