"""The checks of kernels, through the Python API."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from checks.marked_cases import lines_named, read_cases

import cudaemu

SOURCE = Path(__file__).with_name("kernels.cu")
CASES = read_cases(SOURCE)
RACY = "__global__ void racy(int* p) {\n  *p += threadIdx.x;\n}"


@pytest.fixture(scope="module")
def module():
    return cudaemu.compile(SOURCE)


def findings_of(kernel, launch, *kinds):
    with cudaemu.check(*kinds, raises=False) as findings, contextlib.suppress(cudaemu.CudaError):
        arrays = np.arange(4096, dtype=np.int32), np.zeros(4096, np.int32)
        kernel[tuple(map(int, launch.split("x")))](
            *map(cudaemu.to_device, arrays), cudaemu.device_array(4096, np.int32)
        )
        cudaemu.cudaDeviceSynchronize()
    return findings


@pytest.mark.parametrize("name", CASES)
def test_each_bug_gets_one_report_that_names_its_lines(module, name):
    (launch, kind), marked = CASES[name]
    findings = findings_of(module[name], launch)
    assert [finding.kind for finding in findings] == ([] if kind == "none" else [kind]), [f.report for f in findings]
    assert marked <= {line for finding in findings for line in lines_named(finding.parties, SOURCE)}


@pytest.mark.parametrize("variant", ["full-w64", "full-w16", "full-w256"])
def test_optimised_code_finds_the_same(variant, monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", variant)
    module = cudaemu.compile(SOURCE, [f"-D{variant.replace('-', '_')}"])
    names = ["shared_before_start", "unset_after_staging", "padding_through_shared", "last_reader_writes"]
    for name in [*names, "syncwarp_within_halves", "barrier_gone_around", "fenced_before_barrier"]:
        launch, kind = CASES[name].words
        assert [finding.kind for finding in findings_of(module[name], launch)] == ([] if kind == "none" else [kind]), (
            name
        )


@pytest.mark.parametrize(
    ("kinds", "found"),
    [(["race"], ["race"]), (["uninitialized", "leak"], ["uninitialized"]), (["no-race", "no-uninitialized"], [])],
)
def test_kinds_are_chosen_one_by_one(module, kinds, found):
    assert [finding.kind for finding in findings_of(module["read_before_written"], "1x128", *kinds)] == found


def test_an_unknown_kind_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"'rase'.*barrier-divergence"), cudaemu.check("rase"):
        pass


def test_findings_are_raised_at_the_end_with_both_sources():
    kernel = cudaemu.compile(RACY)["racy"]
    cudaemu.compile("\n// Another text, of the same name.\n__global__ void other() {}")
    with pytest.raises(cudaemu.CheckError) as raised, cudaemu.check():
        kernel[2, 64](np.zeros(1, np.int32))
    report = str(raised.value)
    assert report.startswith("cudaemu: race: ")
    assert "at source.cu:2, block (" in report
    assert "*p += threadIdx.x;" in report
    assert "kernel[2, 64](np.zeros(1, np.int32))" in report


def test_nothing_is_checked_outside_the_block(capfd):
    kernel = cudaemu.compile(RACY)["racy"]
    earlier = cudaemu.device_array(1, np.int32)
    with cudaemu.check():
        kernel[1, 1](earlier)
    kernel[2, 64](np.zeros(1, np.int32))
    assert capfd.readouterr().err == ""


def test_another_exception_carries_the_findings():
    kernel = cudaemu.compile(RACY)["racy"]
    with pytest.raises(KeyError) as raised, cudaemu.check():
        kernel[2, 64](np.zeros(1, np.int32))
        raise KeyError
    assert raised.value.__notes__[0].startswith("cudaemu: race: ")


def test_streams_need_an_event(module):
    def findings(with_event):
        first, second, event = cudaemu.Stream(), cudaemu.Stream(), cudaemu.Event()
        with cudaemu.check(raises=False) as found:
            arrays = [cudaemu.to_device(np.zeros(4096, np.int32)) for _ in range(3)]
            module["unset_copied_out"][1, 64, 0, first](*arrays)
            if with_event:
                event.record(first)
                second.wait(event)
            module["unset_copied_out"][1, 64, 0, second](*reversed(arrays))
        return [finding.kind for finding in found]

    assert findings(with_event=False) == ["missing-sync"]
    assert findings(with_event=True) == []


def test_a_fault_shows_its_line_without_the_checker():
    with pytest.raises(cudaemu.CudaError, match=r"\*p \+= threadIdx.x;"):
        cudaemu.compile(RACY)["racy"][1, 1](np.zeros(0, np.int32))
