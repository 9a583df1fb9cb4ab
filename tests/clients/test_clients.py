"""Other Python libraries on cudaemu's driver. They come with the `clients` extra."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "scripts"


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"{package} is not installed")


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)


def line_of_the_bug(script):
    number = next(n for n, line in enumerate(script.read_text().splitlines(), 1) if line.endswith("# The bug."))
    return f"{script.name}:{number},"


@needs("numba_cuda")
def test_numba(cli):
    script = SCRIPTS / "with_numba.py"
    done = cli("exec", "--", sys.executable, script)
    assert len(done.stdout.splitlines()) == 4, done.stderr
    assert "out-of-bounds" in done.stderr
    assert line_of_the_bug(script) in done.stderr
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in done.stderr


@needs("triton")
def test_triton(cli, tmp_path):
    script = SCRIPTS / "with_triton.py"
    done = cli("exec", "--", sys.executable, script, TRITON_CACHE_DIR=tmp_path)
    assert done.stdout.split() == ["add", "softmax", "matmul"], done.stderr
    assert "out-of-bounds" in done.stderr
    assert line_of_the_bug(script) in done.stderr


@needs("numba_cuda")
def test_cuda_core():
    done = python(SCRIPTS / "with_cuda_core.py")
    assert (done.stdout.split(), done.returncode) == (["ptx", "cubin"], 0), done.stderr


@needs("numba_cuda")
def test_install_says_when_it_is_too_late():
    done = python("-c", "import numba.cuda, cudaemu; cudaemu.install()")
    assert "RuntimeError: cudaemu.install() is too late" in done.stderr


@needs("numba_cuda")
def test_nvidias_static_runtime_is_told_why_it_cannot_work(cli):
    done = cli("exec", "--", sys.executable, "-c", "from cuda.bindings import runtime; runtime.cudaMalloc(4)")
    assert done.stderr.count("has NVIDIA's own CUDA runtime inside") == 1


def test_the_driver_is_loaded_only_for_those_who_ask():
    loaded = "print('libcuda.so' in open('/proc/self/maps').read())"
    done = python("-c", f"import cudaemu; cudaemu.to_device([1]); {loaded}; cudaemu.install(); {loaded}")
    assert done.stdout.split() == ["False", "True"], done.stderr


def test_a_sitecustomize_of_the_users_still_runs(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    done = cli("exec", "--", sys.executable, "-c", "", PYTHONPATH=tmp_path, PYTHONUNBUFFERED=1)
    assert done.stdout == "customised\n" * 2  # Once for cudaemu's own Python, and once for the command.
