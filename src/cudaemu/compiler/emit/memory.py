"""Loads and stores. Each has a quick form for when its check passes, and otherwise leaves the access to the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from cudaemu.compiler.abi import CONSTANTS
from cudaemu.compiler.effects import Access, address_args, data_args
from cudaemu.compiler.emit.addressing import Address, Affine, window_of
from cudaemu.compiler.emit.gang import Checked, Gang
from cudaemu.compiler.emit.lanes import Lanes, to_vector, varying
from cudaemu.compiler.emit.local import LocalAccess
from cudaemu.compiler.emit.patterns import Pattern
from cudaemu.compiler.emit.scattered import STREAM_AHEAD, check_each_lane, gather, move_runs, scatter
from cudaemu.compiler.emit.services import field
from cudaemu.compiler.llvm import Builder, Operand
from cudaemu.compiler.ssa import BITS, Value

MAX_PIECES = 64  # Beyond this, a loop over lanes is smaller than a pattern, and no slower.
PREFETCH_DISTANCE = 4096
CACHE_LINE = 64


@contextmanager
def ordered(ir: Builder, access: Access) -> Iterator[None]:
    """Keep other accesses from moving across this one. A block never runs on two threads at once."""
    scope = ' syncscope("singlethread")' if access.space == "shared" or access.order in ("volatile", "relaxed") else ""
    if access.order:
        ir.statement(f"fence{scope} release")
    yield
    if access.order:
        ir.statement(f"fence{scope} acquire")


def alias_of(access: Access) -> str:
    return {"shared": "data", "global": "data"}.get(access.space, "")


def emit_load(gang: Gang, load: Value) -> list[Lanes]:
    address, shape = Address(gang, load), gang.shapes[load]
    with ordered(gang.ir, load.detail):
        if shape and _is_one_place(address):
            return [Lanes(shape, (scalar,)) for scalar in _load_uniform(address)]
        return [varying(vector) for vector in _load_lanes(address)]


def emit_store(gang: Gang, store: Value) -> None:
    address, parts = Address(gang, store), [gang.get(arg) for arg in data_args(store)]
    with ordered(gang.ir, store.detail):
        if _is_one_place(address):
            ir, lane = gang.ir, gang.first_active()
            _store_uniform(address, [p.base if p.is_uniform else ir.extract(to_vector(ir, p), lane) for p in parts])
        else:
            _store_lanes(address)


def _is_one_place(address: Address) -> bool:
    """A local address is a different place in each lane, and a generic one may be local."""
    access = address.access
    if not address.is_uniform or access.space == "local":
        return False
    return access.space != "generic" or access.origin is not None or address.gang.lanes == 1


def _test_group(address: Address, affine: Affine) -> tuple[list[Operand], Operand]:
    """The conditions for all the accesses of this one's group to be good, and the pointer that they start from."""
    gang, window = address.gang, window_of(address.gang, address.value)
    offsets = [member.detail.offset for member in gang.plan.groups[address.value]]
    conditions = affine.conditions(gang, window, (min(offsets), max(offsets)), address.access.size)
    return conditions, affine.pointer(gang.ir, window)


def check_early(gang: Gang, first: Value) -> list[Operand]:
    """The conditions for a group to need no further check. The caller leaves the block unless they hold."""
    address = Address(gang, first)
    affine = address.affine()
    if affine is None:
        return []
    conditions, pointer = _test_group(address, affine)
    gang.checked[first] = Checked(None, pointer)
    return conditions


def _check(address: Address, affine: Affine) -> Checked:
    """Check the first access of a group for all of it."""
    gang, ir, members = address.gang, address.gang.ir, address.gang.plan.groups[address.value]
    known = gang.checked.get(members[0])
    if known:
        return known
    conditions, pointer = _test_group(address, affine)
    good: Operand | None = ir.all_of(*conditions)
    if good and address.access.space == "shared" and not affine.strides and _near(affine):
        with ir.unless(good):
            for extreme in (min, max)[: len(members)]:
                _verify_shared(address.like(extreme(members, key=lambda member: member.detail.offset)))
        good = None
    gang.checked[members[0]] = checked = Checked(good, pointer)
    return checked


def _near(affine: Affine) -> bool:
    """Whether, with one lane in shared memory, the others are within its padding."""
    return affine.offsets.high - affine.offsets.low < CONSTANTS["SharedPadding"] - CACHE_LINE


def _verify_shared(address: Address) -> None:
    """Fault unless the lanes that are out of bounds are all inactive."""
    if address.gang.whole or address.is_uniform:
        address.ask("translate")
    else:
        with address.gang.ir.unless(check_each_lane(address).good):
            address.ask("translate")


def uniform_pointer(address: Address) -> Operand:
    """The host address for an access that all lanes make to one place."""
    ir, affine = address.gang.ir, address.affine()

    def translate() -> list[Operand]:
        address.ask("translate")
        return [ir.load(ir.offset(field(ir, "addresses"), address.gang.first_active(), "i64"), "ptr")]

    if affine is None:
        return translate()[0]
    good, pointer = _check(address, affine)
    pointer = ir.offset(pointer, address.access.offset)
    return ir.choose(good, lambda: [pointer], translate, likely=True)[0] if good else pointer


def _load_uniform(address: Address) -> list[Operand]:
    ir, access = address.gang.ir, address.access
    pointer = uniform_pointer(address)
    if address.gang.lanes == 1 and _walks(address) and address.gang.plan.groups[address.value][0] is address.value:
        ir.prefetch(ir.offset(pointer, STREAM_AHEAD))
    if access.order and access.count > 1:  # Programs rely on a flag and its value arriving together.
        together = ir.load(pointer, access.type, access.count, volatile=True)
        return [ir.extract(together, k) for k in range(access.count)]
    return [ir.load(ir.offset(pointer, k, access.type), access.type, 0, alias_of(access)) for k in range(access.count)]


def _store_uniform(address: Address, scalars: list[Operand]) -> None:
    ir, access, pointer = address.gang.ir, address.access, uniform_pointer(address)
    if access.order and len(scalars) > 1:  # Programs rely on a flag and its value arriving together.
        ir.store(pointer, ir.concat([ir.splat(scalar, 1) for scalar in scalars]))
        return
    for k, scalar in enumerate(scalars):
        ir.store(ir.offset(pointer, k, access.type), scalar, alias_of(access))


def _through_engine(address: Address, parts: list[Operand]) -> list[Operand]:
    gang, access = address.gang, address.access
    address.ask("access", parts)
    ir, data = gang.ir, field(gang.ir, "data")
    return [
        ir.load(ir.offset(data, k * gang.lanes, access.type), access.type, gang.lanes)
        for k in range(access.count * (not parts))
    ]


class Transfer:
    """One access, or a bundle that is made as one: `count` consecutive elements for each lane."""

    def __init__(self, members: list[Address]) -> None:
        self.members = members
        self.first = min(members, key=lambda member: member.access.offset)
        access = self.first.access
        self.element = access.type if len(members) == 1 else f"i{BITS[access.type]}"
        self.count = access.count * len(members)
        self.length = access.size * len(members)

    def _elements_of(self, member: Address) -> slice:
        start = (member.access.offset - self.first.access.offset) // member.access.element_size
        return slice(start, start + member.access.count)

    def share(self, member: Address, parts: list[Operand]) -> list[Operand]:
        return [member.gang.ir.cast("bitcast", part, member.access.type) for part in parts[self._elements_of(member)]]

    def pool(self, parts_of: Callable[[Address], list[Operand]]) -> list[Operand]:
        """The members' parts in the order of their addresses. `parts_of` is called in program order."""
        shares = sorted(((member.access.offset, parts_of(member)) for member in self.members), key=lambda pair: pair[0])
        return [self.first.gang.ir.cast("bitcast", part, self.element) for _, parts in shares for part in parts]


def _transfer_of(address: Address) -> Transfer:
    """A bundle pays unless neighbouring lanes overlap, as in a stencil: then each member is a plain vector."""
    bundle = address.gang.plan.bundles.get(address.value)
    if bundle is None or address.is_uniform:
        return Transfer([address])
    if affine := address.affine():
        a, b = affine.places(address.gang, 1)[:2]
        if a and b and a[0] == b[0] and abs(a[1] - b[1]) < address.access.size * len(bundle):
            return Transfer([address])
    return Transfer([address.like(member) for member in bundle])


def _load_lanes(address: Address) -> list[Operand]:
    """The first of a bundle loads for all."""
    gang, transfer = address.gang, _transfer_of(address)
    if address.value not in gang.loaded:
        parts = _access(transfer, [])
        gang.loaded |= {member.value: transfer.share(member, parts) for member in transfer.members}
    return gang.loaded.pop(address.value)


def _store_lanes(address: Address) -> None:
    """The last of a bundle stores for all."""
    gang, transfer = address.gang, _transfer_of(address)
    if address.value is transfer.members[-1].value:
        _access(transfer, transfer.pool(lambda member: [gang.vector(arg) for arg in data_args(member.value)]))


def _access(transfer: Transfer, parts: list[Operand]) -> list[Operand]:
    """Store `parts`, or load if there are none."""
    address = transfer.first
    gang, access = address.gang, address.access

    def slow() -> list[Operand]:
        return transfer.pool(lambda member: _through_engine(member, transfer.share(member, parts)))

    if access.space == "local" and (gang.variant.optimised or address.is_uniform):
        local = LocalAccess(address)
        return local.store(parts) if parts else local.load()
    if not gang.variant.optimised:
        return slow()
    good, quick = _patterned(transfer, parts) or _scattered(transfer, parts)
    if good is None:
        return quick()
    if access.space == "shared" and not address.affine():
        with gang.ir.unless(good):
            for member in transfer.members:
                member.ask("translate")
        return quick()
    return gang.ir.choose(good, quick, slow, likely=True)


Attempt = tuple[Operand | None, Callable[[], list[Operand]]]


def _patterned(transfer: Transfer, parts: list[Operand]) -> Attempt | None:
    address = transfer.first
    gang, access, affine = address.gang, address.access, address.affine()
    if affine is None:
        return None
    ir = gang.ir
    pattern = Pattern(ir, transfer.element, transfer.count, affine.places(gang, access.element_size))
    if pattern.pieces(bool(parts)) > (
        max(gang.lanes * transfer.count // 4, 1) if parts and not gang.whole else MAX_PIECES
    ):
        return None
    good, pointer = _check(address, affine)

    def quick() -> list[Operand]:
        start = ir.offset(pointer, access.offset)
        _prefetch(transfer, affine, start)
        locate = partial(affine.locate, ir, start)
        if not parts:
            return pattern.load(locate, alias_of(access))
        pattern.store(locate, parts, None if gang.whole else gang.active, alias_of(access))
        return []

    return good, quick


def _prefetch(transfer: Transfer, affine: Affine, start: Operand) -> None:
    """Streams of whole lines are fetched ahead: the processor's own prefetcher stops at each page."""
    gang, access = transfer.first.gang, transfer.first.access
    length = affine.offsets.high + transfer.length
    if not gang.variant.prefetch or access.space == "shared" or affine.offsets.low:
        return
    if affine.strides:
        _prefetch_tile(transfer, affine, start, length)
        return
    stream = (address_args(transfer.first.value), access.offset // length)
    if gang.lanes * transfer.length <= length <= gang.lanes * CACHE_LINE // 2 and stream not in gang.prefetched:
        gang.prefetched.add(stream)
        for line in range(0, length, CACHE_LINE):
            gang.ir.prefetch(gang.ir.offset(start, max(PREFETCH_DISTANCE, 2 * length) + line))


def _prefetch_tile(transfer: Transfer, affine: Affine, start: Operand, length: int) -> None:
    """A tile's rows are too many streams for the processor to follow. The next blocks' tiles lie to the right."""
    gang = transfer.first.gang
    if gang.block.loop or not gang.plan.traits.uses_barriers or not CACHE_LINE <= length <= 4 * CACHE_LINE:
        return
    for row in dict.fromkeys(place[0] for place in affine.places(gang, 1) if place):
        for line in range(0, length, CACHE_LINE):
            gang.ir.prefetch(gang.ir.offset(affine.locate(gang.ir, start, row), 2 * length + line))


def _walks(address: Address) -> bool:
    """Whether to prefetch for threads that each step through memory, from a place fixed before the loop."""
    loop, (base, *indices) = address.gang.block.loop, address_args(address.value)
    is_fixed = [not (loop and value.block and value.block in loop) for value in (base, *indices)]
    return address.gang.variant.prefetch and bool(indices) and not is_fixed[0] and all(is_fixed[1:])


def _scattered(transfer: Transfer, parts: list[Operand]) -> Attempt:
    address = transfer.first
    gang, alias, where = address.gang, alias_of(address.access), check_each_lane(address, transfer.length)

    size = address.access.size
    has_masked_moves = size >= 4 or gang.ir.target.vector_bits == 512
    run = address.usual_run() if transfer.count == 1 and has_masked_moves and size % where.scale == 0 else 0

    def quick() -> list[Operand]:
        if run:
            return move_runs(gang, where, run, transfer.element, parts[0] if parts else None, alias)
        if not parts:
            return gather(gang, where, transfer.element, transfer.count, alias, _walks(address))
        depends_on_data = not all(term.shape for term in address.terms)
        appends = gang.variant.prefetch and gang.whole and depends_on_data and address.access.space == "global"
        scatter(gang, where, parts, alias, appends)
        return []

    return where.good, quick
