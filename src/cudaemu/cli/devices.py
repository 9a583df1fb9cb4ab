"""List the GPUs that cudaemu can emulate. Choose one with --device, CUDAEMU_DEVICE or cudaemu.use_device."""

from __future__ import annotations

import argparse
import json
import os

from cudaemu.api.properties import cudaGetDeviceProperties, use_device
from cudaemu.cli.table import format_table
from cudaemu.devices import DEFAULT_DEVICE, DEVICE_VARIABLE, device_profiles


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("cudaemu devices", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print every property, and each profile's source")
    options = parser.parse_args(arguments)

    # This is where someone who has mistyped the variable looks for the right name.
    os.environ.pop(DEVICE_VARIABLE, None)
    rows: list[list[object]] = [
        ["name", "GPU", "compute", "SMs", "threads/SM", "blocks/SM", "shared/SM", "shared/block", "figures"]
    ]
    records = []
    for profile in device_profiles().values():
        use_device(profile.name)
        found = cudaGetDeviceProperties()
        records.append({**profile._asdict(), "properties": vars(found)})
        rows.append(
            [
                profile.name + " (default)" * (profile.name == DEFAULT_DEVICE),
                profile.product,
                f"{found.major}.{found.minor}",
                found.multiProcessorCount,
                found.maxThreadsPerMultiProcessor,
                found.maxBlocksPerMultiProcessor,
                f"{found.sharedMemPerMultiprocessor // 1024} KiB",
                f"{found.sharedMemPerBlockOptin // 1024} KiB",
                "measured" if profile.measured else "from documents",
            ]
        )
    print(json.dumps(records, indent=2) if options.json else format_table(rows))
    return 0
