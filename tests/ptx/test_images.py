import subprocess

import pytest

from cudaemu.binary.errors import NoPtx
from cudaemu.binary.image import extract
from cudaemu.ptx.parser import parse
from cudaemu.ptx.syntax import Instruction
from cudaemu.toolchain.toolkit import tool, toolkit_libraries


def is_access(instruction):
    # ptxas merges the program's two shared loads, and so keeps the line of only one.
    return instruction.opcode in ("ld", "st") and not {"param", "shared"} & set(instruction.modifiers)


def instructions(image):
    (unit,) = extract(image, 90)
    return [s for s in parse(unit.text).functions["kernel"].body.statements if isinstance(s, Instruction)]


@pytest.mark.parametrize("form", ["cubin", "plain fatbin", "lz4 fatbin", "zstd fatbin", "fatbin of a cubin"])
def test_each_form_gives_the_instructions_and_the_lines_of_the_accesses(form, images):
    def essence(image):
        return [(i.name, i.operands, is_access(i) and i.location[:2]) for i in instructions(image)]

    assert essence(images[form]) == essence(images["ptx"])


@pytest.mark.parametrize("form", ["bare cubin", "fatbin of a bare cubin"])
def test_machine_code_alone_is_told_how_to_get_ptx(form, images):
    with pytest.raises(NoPtx, match="-arch=compute_90"):
        extract(images[form], 90)


def test_the_best_ptx_for_the_device_is_chosen(tmp_path):
    targets = ["80", "90a", "90", "100f"]
    for target in targets:
        (tmp_path / target).write_text(f".version 9.0\n.target sm_{target}\n.address_size 64\n")
    entries = [f"--image3=kind=ptx,sm={target},file={target}" for target in targets]
    subprocess.run([tool("fatbinary"), "--create=fatbin", *entries], cwd=tmp_path, check=True)
    image = (tmp_path / "fatbin").read_bytes()
    chosen = {capability: parse(extract(image, capability)[0].text).target for capability in (86, 90, 103, 120)}
    assert chosen == {86: "sm_80", 90: "sm_90a", 103: "sm_100f", 120: "sm_90"}
    with pytest.raises(NoPtx, match="no PTX for sm_75"):
        extract(image, 75)


def test_nvidias_device_runtime_is_left_out_of_a_link():
    assert extract((toolkit_libraries() / "libcudadevrt.a").read_bytes(), 90) == []
