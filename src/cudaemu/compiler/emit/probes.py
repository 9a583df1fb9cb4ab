"""The calls by which checked code tells the checker what it does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext

from cudaemu.compiler.abi import ENUMS
from cudaemu.compiler.checking import phases, uses
from cudaemu.compiler.checking.flags import strong_accesses
from cudaemu.compiler.effects import MEMORY_OPS, Access, Variable, address_args, data_args, is_block_barrier
from cudaemu.compiler.emit.addressing import Address
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.services import BLOCK, call_service, field, setting
from cudaemu.compiler.emit.tables import Record
from cudaemu.compiler.llvm import Operand, literal
from cudaemu.compiler.ssa import FLOATS, Graph, Value

WAITING = ("sync", "count", "all", "any")
UNSIZED = 1 << 24  # Dynamic shared memory ends where the engine says.


def _variable_of(access: Access) -> Variable | None:
    return access.variable if access.variable and access.variable.space == access.space else None


def _is_observed(value: Value) -> bool:
    if value.op not in MEMORY_OPS:
        return False
    access: Access = value.detail
    in_parameters = access.origin is not None and access.origin.kind == "parameters"
    return not in_parameters and (access.space != "local" or _variable_of(access) is not None)


class Probes:
    def __init__(self, gang: Gang) -> None:
        graph = gang.plan.graph
        self._gang = gang
        self._ir = gang.ir
        self._strong = strong_accesses(graph)
        self._race_free = phases.race_free_loads(graph)
        self._tails = phases.tails(graph)
        self._used, self._exported = uses.used_bytes(graph), uses.exported_bytes(graph)
        self._groups = self._group_accesses(graph)
        self._numbers: dict[tuple[Value | None, str], int] = {}
        self._switches: dict[Hashable, int] = {}
        for group in self._groups.values():
            for member in group:
                self._add(member, "access", self._describe(member, group))
        self._link_copies()

    def _group_accesses(self, graph: Graph) -> dict[Value, list[Value]]:
        """Plain loads that differ only in their offsets, with no other effect between, are told of at the first."""
        groups = {}
        for block in graph.blocks:
            open_groups: dict[Hashable, list[Value]] = {}
            for value in block.body:
                if value.op == "load" and value not in self._strong and _is_observed(value):
                    key = (address_args(value), value.detail._replace(offset=0), value in self._race_free)
                    open_groups.setdefault(key, []).append(value)
                    groups[open_groups[key][0]] = open_groups[key]
                elif value.site and not (value.op in MEMORY_OPS and not _is_observed(value)):
                    open_groups = {}
                    if _is_observed(value):
                        groups[value] = [value]
        return groups

    def _switch_key(self, value: Value) -> Hashable | None:
        """The loads with one key are turned off together, once the checker knows that they can find nothing."""
        if value in self._strong or value.op != "load":
            return None
        if value in self._race_free:
            return _variable_of(value.detail)
        return value.detail.origin and self._gang.tables.window(value)

    def _describe(self, value: Value, group: list[Value]) -> Record:
        assert value.site
        access: Access = value.detail
        record: Record = {
            "group": len(group),
            "offset": access.offset - group[0].detail.offset,
            "strong": int(value in self._strong),
            "releases": int(value.op != "load" and access.order in ("release", "acq_rel")),
            "within_block": int("cta" in value.site.instruction.split(".")),
            "race_free": int(value in self._race_free),
            "floating": int(access.type in FLOATS),
            "used": self._used.get(value, 0),
            "exported": self._exported.get(value, 0),
            "tail": self._tails.get(value, 0),
        }
        if access.update and (access.update.name != "xchg" or value in self._gang.plan.used):
            record["used"] = (1 << access.size) - 1
        if variable := _variable_of(access):
            record |= {"variable": variable.address, "variable_size": variable.size or UNSIZED}
        if (key := self._switch_key(value)) is not None:
            record["switch_number"] = self._switches.setdefault(key, len(self._switches) + 1)
        return record

    def _link_copies(self) -> None:
        records = self._gang.tables.probes
        for store in [value for value in self._groups if value.op == "store"]:
            load, start = uses.copied_from(store) or (None, 0)
            if (source := self._numbers.get((load, "access"))) is not None:
                records[self._numbers[store, "access"]] |= {"source": source + 1, "source_start": start}

    def _add(self, value: Value | None, kind: str, record: Record) -> int:
        tables = self._gang.tables
        if (value, kind) not in self._numbers:
            self._numbers[value, kind] = len(tables.probes)
            tables.probes.append(
                record | {"kind": ENUMS["ProbeKind"][kind], "site": tables.site(value) if value else 0}
            )
        return self._numbers[value, kind]

    def _call(self, number: int) -> None:
        self._gang.store_mask(field(self._ir, "mask"))
        call_service(self._ir, "observe", "void", BLOCK, literal("i32", number))

    def begin_gang(self) -> None:
        with self._ir.unless(self._ir.binary("icmp ne", self._gang.number(), 0), likely=False):
            self._call(self._add(None, "begin", {}))

    @contextmanager
    def around(self, value: Value) -> Iterator[None]:
        """The `with` block emits the effect."""
        if value in self._groups:
            self._before_access(value)
        elif value.op == "fence":
            self._call(self._add(value, "fence", {"within_block": int(value.detail == "cta")}))
        elif value.op in ("warp", "collective"):
            self._before_meeting(value)
        elif (
            value.op == "barrier"
            and value.detail.kind in WAITING
            and value.args[0].constant == value.args[1].constant == 0
        ):
            record: Record = {"strong": int(value.detail.aligned), "tail": self._tails.get(value, 0)}
            self._call(self._add(value, "arrive", record))
        acquires = value in self._groups and value in self._strong and value in self._gang.plan.used
        addresses = Address(self._gang, value).vector() if acquires else None
        yield
        if addresses:
            self._ir.store(field(self._ir, "addresses"), self._ir.resize(addresses, "i64"))
            self._call(self._add(value, "acquire", {}))
        elif is_block_barrier(value):
            self._call(self._add(value, "resume", {}))

    def _before_meeting(self, meeting: Value) -> None:
        gang = self._gang
        effects = [value for value in gang.block.body[: gang.block.body.index(meeting)] if value.site]
        if meeting.op == "collective":
            if not (effects and effects[-1].op == "collective"):
                self._ir.store(field(self._ir, "data"), literal("i32", -1, gang.lanes))
                self._call(self._add(None, "meet", {}))
        elif not (effects and effects[-1].op == "warp" and effects[-1].args[0] is meeting.args[0]):
            self._ir.store(field(self._ir, "data"), gang.vector(meeting.args[0]))
            self._call(self._add(meeting, "meet", {}))

    def _before_access(self, value: Value) -> None:
        gang, ir, number = self._gang, self._ir, self._numbers[value, "access"]
        address, access = Address(gang, value), value.detail
        data = [gang.vector(arg) for arg in data_args(value)] if value.op == "store" else []
        needless = []
        if switch := int(gang.tables.probes[number].get("switch_number", 0)):
            needless.append(ir.binary("icmp eq", ir.load(ir.offset(setting(ir, "switches"), switch), "i8"), 0))
        if (variable := _variable_of(access)) and (switch or access.space == "local"):
            needless.append(self._inside(address, variable))
        with ir.unless(ir.all_of(*needless)) if needless else nullcontext():
            ir.store(field(ir, "addresses"), ir.resize(address.vector(), "i64"))
            for position, part in enumerate(data):
                ir.store(ir.offset(field(ir, "data"), position * gang.lanes, access.type), part)
            self._call(number)

    def _inside(self, address: Address, variable: Variable) -> Operand:
        """True only if every access of the group stays in the variable."""
        gang, ir, access = self._gang, self._ir, address.access
        offsets = [member.detail.offset for member in self._groups[address.value]]
        first, last, size = min(offsets), max(offsets), variable.size or UNSIZED
        room, (term,) = size - (last - first) - access.size + 1, address.terms
        if term.shape and not term.shape.strides and (spread := term.shape.offsets).high - spread.low < room:
            lowest = ir.binary("add", term.base, first + spread.low - variable.address)
            return ir.binary("icmp ult", lowest, room - (spread.high - spread.low))
        start = ir.binary("add", address.vector(), first - access.offset - variable.address)
        return ir.none(gang.only_active(ir.binary("icmp uge", start, max(room, 0))))
