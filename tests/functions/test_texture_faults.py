from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("mistake", "status", "explanation"),
    [
        ("none", "cudaSuccess", ""),
        ("handle", "cudaErrorIllegalAddress", "0x0 is not a texture object"),
        ("size", "cudaErrorIllegalAddress", "just past the end of a 64-byte allocation"),
        ("freed", "cudaErrorIllegalAddress", "in freed memory"),
        ("elements", "cudaErrorMisalignedAddress", "x counts bytes"),
    ],
)
def test_a_mistake_with_a_texture_is_explained(cli, mistake, status, explanation):
    done = cli("run", Path(__file__).with_name("texture_faults.cu"), "--", mistake)
    assert (done.stdout, done.returncode) == (status, 0)
    assert explanation in done.stderr
