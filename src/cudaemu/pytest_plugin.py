"""The pytest plugin. Until a test or an option asks for the device, it loads nothing and does nothing."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

import cudaemu

if TYPE_CHECKING:
    from cudaemu.devices import DeviceProfile

FIXTURE = "cuda_device"
ALL_KINDS = "1"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cudaemu")
    group.addoption(
        "--cudaemu-check",
        action="store_const",
        const=ALL_KINDS,
        help="fail tests whose kernels have bugs that a GPU hides",
    )
    group.addoption("--cudaemu-check-only", dest="cudaemu_check", metavar="KINDS", help="the same, for some kinds")
    group.addoption(
        "--cudaemu-device",
        action="append",
        metavar="NAMES",
        help=f"run the tests that use {FIXTURE} on each of these GPUs, separated by commas, or on 'all'",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "cudaemu(devices=None, check=None): run on a clean device, on each of some GPUs or under the checker"
    )
    if names := config.getoption("cudaemu_device"):
        # For everything that the fixture does not cover, such as modules compiled at import.
        os.environ["CUDAEMU_DEVICE"] = min(_profiles(names), key=lambda profile: profile.capability).name


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("cudaemu")
    names = (marker and marker.kwargs.get("devices")) or metafunc.config.getoption("cudaemu_device")
    if names and _uses_device(metafunc.definition):
        metafunc.parametrize("_clean_device", [profile.name for profile in _profiles(names)], indirect=True)


@pytest.fixture
def cuda_device(_clean_device: DeviceProfile) -> DeviceProfile:
    """The emulated GPU's profile. The device starts with no memory, work or fault, and ends that way."""
    return _clean_device


@pytest.fixture(autouse=True)
def _clean_device(request: pytest.FixtureRequest) -> Iterator[DeviceProfile | None]:
    """Automatic, because a marker cannot ask for a fixture."""
    if not _uses_device(request.node):
        yield None
        return
    from cudaemu.devices import device_profile

    profile = device_profile(getattr(request, "param", None))
    cudaemu.cudaDeviceReset()
    cudaemu.reset_function_attributes()
    previous = cudaemu.use_device(profile.name)
    yield profile
    cudaemu.cudaDeviceReset()
    cudaemu.reset_function_attributes()
    cudaemu.use_device(previous.name)


def _uses_device(test: pytest.Item) -> bool:
    return FIXTURE in getattr(test, "fixturenames", ()) or test.get_closest_marker("cudaemu") is not None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    marker = item.get_closest_marker("cudaemu")
    kinds = item.config.getoption("cudaemu_check")
    if marker and marker.kwargs.get("check") is not None:
        kinds = marker.kwargs["check"]
    with _checking(kinds) if kinds else contextlib.nullcontext():
        yield
        if _uses_device(item):
            cudaemu.cudaDeviceSynchronize()  # A fault that the test did not wait for is still its own.


@contextlib.contextmanager
def _checking(kinds: str | bool) -> Iterator[None]:
    listed = ALL_KINDS if kinds is True else str(kinds)
    with cudaemu.check(*([] if listed == ALL_KINDS else listed.split(","))), pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDAEMU_CHECK", listed)  # For the programs that the test starts.
        yield


def _profiles(names: str | list[str]) -> list[DeviceProfile]:
    from cudaemu.devices import device_profile, device_profiles

    listed = (names if isinstance(names, str) else ",".join(names)).split(",")
    try:
        return list(device_profiles().values() if "all" in listed else dict.fromkeys(map(device_profile, listed)))
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
