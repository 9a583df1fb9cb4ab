"""An ordinary project, with static and shared libraries and separable compilation, builds and passes unchanged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2] / "examples" / "project"
SCRIPTS = Path(sys.executable).parent


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}")  # Where pip put cmake.
    return shutil.copytree(PROJECT, tmp_path / "my project", ignore=shutil.ignore_patterns("build"))


def test_cmake_with_only_its_compiler_changed(project):
    succeed("cmake", "-B", "build", f"-DCMAKE_CUDA_COMPILER={SCRIPTS / 'cudaemu-nvcc'}", cwd=project)
    succeed("cmake", "--build", "build", cwd=project)
    assert "0 of 300 wrong" in succeed("ctest", "--test-dir", "build", "--verbose", cwd=project)


def test_make_under_exec_and_its_program_alone(project, cli):
    done = cli("exec", "--", "make", "test", cwd=project)
    assert "0 of 300 wrong" in done.stdout, done.stderr
    assert succeed(project / "build" / "test_evaluate") == "0 of 300 wrong\n"
