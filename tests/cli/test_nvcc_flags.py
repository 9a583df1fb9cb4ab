import shlex

import pytest

from cudaemu.toolchain import nvcc_flags
from cudaemu.toolchain.errors import ToolchainError


def rewrite(line, capability=90):
    return nvcc_flags.rewrite(list(nvcc_flags.parse(shlex.split(line))), capability, ["cudart"], ["cudadevrt"])


@pytest.mark.parametrize(
    ("line", "capability", "target"),
    [
        ("", 86, "86"),
        ("-arch=native", 89, "89"),
        ("-arch all-major", 90, "90"),
        ("--gpu-architecture=sm_80", 90, "80"),
        ("-arch=sm_52", 90, "75"),
        ("-arch=sm_120", 90, "90"),
        ("-arch=sm_90a", 90, "90a"),
        ("-arch=sm_90a", 100, "100"),
        ("-arch=sm_100f", 120, "120"),
        ("-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_86,code=sm_86", 80, "75"),
        ("--generate-code=arch=compute_90,code=[compute_90,sm_90] -gencode code=sm_90a,arch=compute_90a", 90, "90a"),
    ],
)
def test_compiles_for_the_one_target_that_the_device_would_run(line, capability, target):
    chosen = [word for word in rewrite(line, capability) if "compute_" in word or "sm_" in word]
    assert chosen == [f"-arch=compute_{target}", f"-code=compute_{target}"]


def test_the_values_of_other_options_are_left_alone():
    line = "-Xcompiler -arch -Xlinker -lcudart_static -o -G -lib a.cu"
    assert rewrite(line)[-9:] == ["-lineinfo", *line.split()]


def test_static_runtimes_become_the_shared_one():
    arguments = rewrite("-cudart static -lm,cudart_static -l cudadevrt /opt/cuda/lib64/libcudart_static.a libmine.a")
    assert arguments[-4:] == ["-lm", "-lcudart", "-lcudart", "libmine.a"]
    assert "static" not in arguments


def test_machine_code_is_made_only_when_asked_about():
    assert "-code=compute_90,sm_90" in rewrite("-Xptxas -v a.cu")
    assert "-code=sm_90" in rewrite("-cubin a.cu")


def test_options_files_are_read(tmp_path):
    (tmp_path / "flags").write_bytes(b'\xef\xbb\xbf-arch=sm_80\r\n-I"my headers"\r\n')
    arguments = rewrite(f"--options-file {tmp_path / 'flags'}")
    assert (arguments[0], arguments[-1]) == ("-arch=compute_80", "-Imy headers")


def test_an_options_file_that_names_itself_is_refused(tmp_path):
    (tmp_path / "flags").write_text(f"-optf {tmp_path / 'flags'}")
    with pytest.raises(ToolchainError, match="nested"):
        rewrite(f"-optf {tmp_path / 'flags'}")
