"""The constant data beside a kernel's code: its sites, windows and resume points."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from cudaemu.compiler.abi import CONSTANTS, ENUMS, STRUCTS
from cudaemu.compiler.effects import MEMORY_OPS, Origin
from cudaemu.compiler.llvm import Unit
from cudaemu.compiler.ssa import Site, Value

Record = dict[str, int | str]


def _frames(site: Site | None) -> Iterator[str]:
    while site:
        location = site.location
        if location is None:
            yield f"{site.function}\t\t{site.line}"
        while location:
            function = location.function if location.inlined_at and location.function else site.function
            yield f"{function}\t{location.file}\t{location.line}"
            location = location.inlined_at
        site = site.caller


def _struct(name: str, record: Record) -> tuple[str, str]:
    """The LLVM type and value of one of the engine's structs."""
    fields = STRUCTS[name].fields
    values = ", ".join(f"{field.type} {record.get(key, 0)}" for key, field in fields.items())
    return f"{{{', '.join(field.type for field in fields.values())}}}", f"{{{values}}}"


class Tables:
    def __init__(self) -> None:
        self._sites: list[Record] = []
        self._site_numbers: dict[tuple[Value, str], int] = {}
        self._origins: list[Record] = []
        self._windows: dict[Hashable, int] = {}
        self._resume_points: list[Record] = []
        self.probes: list[Record] = []
        self._text = bytearray(b"\0")
        self._text_offsets = {"": 0}

    def text(self, text: str) -> int:
        if text not in self._text_offsets:
            self._text_offsets[text] = len(self._text)
            self._text += text.encode(errors="replace") + b"\0"
        return self._text_offsets[text]

    def window(self, access: Value) -> int:
        """Accesses with one origin share a window. With none, those do that share a base."""
        origin: Origin | None = access.detail.origin
        writes = access.op != "load"
        alignment = access.detail.size if access.detail.aligned else 1
        key = (origin or access.args[0], writes, alignment)
        if key not in self._windows:
            self._windows[key] = len(self._origins)
            kind, number = origin or ("unknown", 0)
            record: Record = {"kind": ENUMS["OriginKind"][kind], "number": number, "writes": int(writes)}
            self._origins.append(record | {"alignment": alignment})
        return self._windows[key]

    def site(self, value: Value, kind: str = "") -> int:
        """The number of the site for an effect. `kind` overrides the effect's own."""
        if (value, kind) not in self._site_numbers:
            self._site_numbers[value, kind] = len(self._sites)
            self._sites.append(self._describe(value, kind))
        return self._site_numbers[value, kind]

    def _describe(self, value: Value, kind: str) -> Record:
        assert value.site
        record: Record = {
            "window": CONSTANTS["NoWindow"],
            "instruction": self.text(value.site.instruction),
            "stack": self.text("\n".join(_frames(value.site))),
        }
        if not kind and value.op in MEMORY_OPS:
            access = value.detail
            record |= {"space": ENUMS["Space"][access.space], "element_size": access.element_size}
            record["element_count"] = access.count
            if access.space in ("global", "generic"):
                record["window"] = self.window(value)
        elif not kind and value.op in ("call", "fail"):
            record["note"] = self.text(value.detail.name if value.op == "call" else value.detail.text)
        own_kind = value.detail.kind if value.op in ("barrier", "warp", "fail") else value.op
        return record | {"kind": ENUMS["SiteKind"][kind or own_kind]}

    def resume_point(self, site: int, live_scalars: int) -> int:
        self._resume_points.append({"site": site, "live_scalars": live_scalars & (1 << 64) - 1})
        return len(self._resume_points) - 1

    def define(self, unit: Unit, code: Record) -> None:
        """Write them all, and the KernelCode that points to them."""
        arrays = {"sites": ("Site", self._sites), "origins": ("Origin", self._origins)}
        arrays["resume_points"] = ("ResumePoint", self._resume_points)
        arrays["probes"] = ("Probe", self.probes)
        for name, (struct, records) in arrays.items():
            type = _struct(struct, {})[0]
            items = ", ".join(" ".join(_struct(struct, record)) for record in records)
            unit.definitions.append(f"@{name} = private constant [{len(records)} x {type}] [{items}]")
        text = "".join(f"\\{byte:02x}" for byte in self._text)
        unit.definitions.append(f'@text = private constant [{len(self._text)} x i8] c"{text}"')
        pointers: Record = {name: f"@{name}" for name in ("run", "text", *arrays)}
        counts: Record = {"window_count": len(self._origins), "probe_count": len(self.probes)}
        kernel = _struct("KernelCode", code | pointers | counts)
        unit.definitions.append(f"@cudaemu_kernel = constant {' '.join(kernel)}")
