"""Every row of the tables that were recorded on an H100, replayed with real kernels through the facade."""

import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import cudaemu
from cudaemu import cudaFuncAttribute as Attribute

H100 = Path(__file__).parent / "h100"
DEVICE = json.loads((H100 / "device.json").read_text())


def table(name):
    with open(H100 / f"{name}.csv") as file:
        rows = csv.DictReader(file)
        return [{key: int(text) if text.lstrip("-").isdigit() else text for key, text in row.items()} for row in rows]


ATTRIBUTES = table("function_attributes")


@pytest.mark.parametrize("flags", dict.fromkeys(row["nvcc_flags"] for row in ATTRIBUTES))
def test_function_attributes(flags):
    module = cudaemu.compile(H100 / "generators" / "resources.cpp", flags.split(), compiler="nvcc")
    for row in ATTRIBUTES:
        if row["nvcc_flags"] == flags:
            found = dataclasses.asdict(cudaemu.cudaFuncGetAttributes(module[row["kernel"]]))
            assert {**row, **found} == {**found, **row}


def test_a_program_carries_its_assembler_options(cli):
    flags = "-arch=sm_90 -maxrregcount=40"
    done = cli("run", "-x", "cu", "-w", H100 / "generators" / "resources.cpp", *flags.split())
    rows = [row for row in ATTRIBUTES if row["nvcc_flags"] == flags]
    assert done.stdout.split() == [",".join(map(str, list(row.values())[1:])) for row in rows], done.stderr


@pytest.fixture(scope="module")
def prepare():
    """Gives the kernel that a row was recorded with, in the row's state."""
    cudaemu.use_device("h100")
    module = cudaemu.compile(H100 / "generators" / "occupancy.cpp", ["--extended-lambda"], compiler="nvcc")
    reports = {kernel: cudaemu.occupancy_report(kernel) for kernel in module.kernels()}
    kernels = {(r.registers, r.static_shared, r.max_block_size, r.barriers): kernel for kernel, r in reports.items()}

    def kernel_for(row):
        kernel = kernels[row["num_regs"], row["static_shared"], row["max_threads"], row["barriers"]]
        cudaemu.cudaFuncSetAttribute(
            kernel, Attribute.cudaFuncAttributeMaxDynamicSharedMemorySize, row["max_dynamic_shared"]
        )
        cudaemu.cudaFuncSetAttribute(kernel, Attribute.cudaFuncAttributePreferredSharedMemoryCarveout, row["carveout"])
        cudaemu.cudaFuncSetCacheConfig(kernel, row["kernel_cache"])
        cudaemu.cudaDeviceSetCacheConfig(row["device_cache"])
        return kernel

    return kernel_for


def outcome(function, *arguments, **keywords):
    """The status and the result, with -1 for a result that is left untouched."""
    try:
        return 0, function(*arguments, **keywords)
    except cudaemu.CudaError as error:
        return error.code, -1


def test_active_blocks(prepare):
    for row in table("occupancy_active_blocks"):
        call = cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessor
        assert outcome(call, prepare(row), row["block_size"], row["dynamic_shared"]) == (
            row["status"],
            row["blocks"],
        ), row


def test_active_blocks_in_one_sweep():
    rows = [row for row in table("occupancy_active_blocks") if row["status"] == 0]
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    preference = np.where(column["kernel_cache"], column["kernel_cache"], column["device_cache"])
    column["carveout"] = np.where(column["carveout"] >= 0, column["carveout"], np.array([-1, 100, 0, 50])[preference])
    inputs = ["num_regs", "block_size", "static_shared", "dynamic_shared", "max_dynamic_shared", "carveout", "barriers"]
    found = cudaemu.occupancy("h100", **{name: column[name] for name in inputs})
    np.testing.assert_array_equal(found.blocks, column["blocks"])


def test_block_size(prepare):
    for row in table("occupancy_block_size"):

        def shared(threads, row=row):
            return row["dynamic_shared"] + row["shared_per_thread"] * threads

        found = outcome(
            cudaemu.cudaOccupancyMaxPotentialBlockSizeVariableSMem, prepare(row), shared, row["block_size_limit"]
        )
        assert found == (row["status"], (row["min_grid_size"], row["block_size"])), row


def test_available_shared(prepare):
    for row in table("occupancy_available_shared"):
        found = outcome(
            cudaemu.cudaOccupancyAvailableDynamicSMemPerBlock, prepare(row), row["blocks"], row["block_size"]
        )
        assert found == (row["status"], row["dynamic_shared"]), row


def test_clusters(prepare):
    for row in table("occupancy_clusters"):
        kernel, size = prepare(row), row["cluster_size"]
        cudaemu.cudaFuncSetAttribute(kernel, Attribute.cudaFuncAttributeNonPortableClusterSizeAllowed, size > 8)
        launch = (kernel, size * 100, row["block_size"], row["dynamic_shared"])
        active = outcome(cudaemu.cudaOccupancyMaxActiveClusters, *launch, cluster=size)
        largest = outcome(cudaemu.cudaOccupancyMaxPotentialClusterSize, *launch, cluster=size)
        assert (active, largest) == ((row["status"], row["clusters"]), (row["largest_status"], row["largest"])), row


def test_device_properties():
    found = json.loads(json.dumps(vars(cudaemu.cudaGetDeviceProperties())))
    assert {name: found[name] for name in DEVICE["cudaDeviceProp"]} == DEVICE["cudaDeviceProp"]


def test_device_attributes():
    for name, recorded in {**DEVICE["cudaDeviceAttr"], **DEVICE["CUdevice_attribute"]}.items():
        assert cudaemu.cudaDeviceGetAttribute(recorded["id"]) == recorded["value"], name
        if name.startswith("cudaDevAttr") and "Reserved" not in name:
            assert cudaemu.cudaDeviceAttr[name] == recorded["id"]


def test_the_c_structure_has_the_toolkits_layout(cli, tmp_path):
    """Each field, read through NVIDIA's own declaration."""
    fields = {name: np.ravel(value).tolist() for name, value in DEVICE["cudaDeviceProp"].items() if name != "name"}
    reads = [f"p.{name}[{i}]" if len(v) > 1 else f"p.{name}" for name, v in fields.items() for i in range(len(v))]
    prints = "".join(f'printf("%lld ", (long long){read});\n' for read in reads)
    source = tmp_path / "properties.cpp"
    source.write_text(
        "#include <cstdio>\n#include <cuda_runtime.h>\n"
        f"int main() {{ cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); puts(p.name);\n{prints}}}\n"
    )
    name, numbers = cli("run", source).stdout.splitlines()
    assert name == DEVICE["cudaDeviceProp"]["name"]
    assert list(map(int, numbers.split())) == [number for values in fields.values() for number in values]
