"""Keeping a store within its limits: weigh it, choose how much to drop, drop it, free the disk."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct

from ckptfs import config as settings
from ckptfs.config import DAY, HOUR, MIB, Config
from ckptfs.errors import Damaged
from ckptfs.store import comments, keeps, purge, reclaim, reviews, usage, weighing
from ckptfs.store.dropping import Dropping
from ckptfs.store.policy import CURRENT, EXPIRED, PINNED, Policy, Tier
from ckptfs.store.steps import Steps, finish, paced
from ckptfs.store.store import Store
from ckptfs.store.usage import LastRun, Pin
from ckptfs.store.weighing import Weights
from ckptfs.wording import name_some

_RETRY_NS = 60 * 10**9
_RUNS_PER_KEEPING = 30
"""History outlives its time by at most one part in so many, since each gc reads all of it."""
_MARGIN = 0.05
"""Above the limit, a change of this share of the room calls for a gc at once."""
_NOTABLE_GROWTH = 8 * MIB
_REST_PER_RUN = 100
"""While the store stays above its limit, gc rests so many times as long as it ran."""
_LISTED_PATHS = 10
_PIN_REASONS = {
    Tier.NAMED: "named and imported checkpoints, until you delete them",
    Tier.RECENT: "the latest checkpoint and transcript, and those before risky commands, for a day",
    Tier.UNREVIEWED: "what undoing unreviewed edits needs, until `ckptfs review` keeps them",
    Tier.DELETED: "the last versions of small deleted files, for keep_daily",
    Tier.DATABASE: "the database",
}

BeforeDropping = Callable[[Store, int], Steps[None]]
"""Saves what a higher layer needs from the history up to a change, which may then be dropped."""


class DroppedPath(Struct):
    path: str
    versions: int
    bytes: int


class GcReport(Struct, kw_only=True):
    dry_run: bool = False
    checkpoints: list[int] = []
    versions: int = 0
    conversations: int = 0
    """How many of the checkpoints that stay have lost their transcript."""
    paths: list[DroppedPath] = []
    """The paths that lose the most, by the size of their dropped versions."""
    limited_by: str | None = None
    """The setting that made it drop more than age alone would, if any."""
    freed_bytes: int = 0
    history_bytes: int = 0
    """What remains on top of the current tree's one copy."""
    store_bytes: int = 0
    warnings: list[str] = []


def needs_gc(store: Store, config: Config) -> bool:
    if store.packs.collecting or store.checkpoints.latest() is None:
        return False
    last = usage.last_run(store)
    since_ns = abs(time.time_ns() - last.started_ns)
    if not last.finished:
        return since_ns > (HOUR * 1e9 if last.failure else _RETRY_NS)
    period = min(max(config.keep_versions / _RUNS_PER_KEEPING, HOUR), DAY)
    if last.failure or purge.is_unfinished(store):
        period = HOUR
    if since_ns > period * 1e9 - _RETRY_NS:  # The recorder asks hourly, give or take.
        return True
    grown = store.size() - last.store_bytes
    unpinned = last.history_bytes - last.pinned_bytes
    room, _ = weighing.rooms(store, config, last.pinned_bytes, unpinned + grown)
    if grown > max(last.store_bytes // 2, _NOTABLE_GROWTH):
        return True  # This keeps what `status` says of the room up to date.
    if unpinned + grown <= room.size and last.pinned_bytes <= config.max_store_size:
        return False
    difference = max(grown, last.room - room.size)
    if config.max_store_size != last.limit or difference > max(room.size, unpinned) * _MARGIN:
        return True
    # Little has changed since nothing more could be dropped, but pins run out.
    return since_ns > max(5 * _RETRY_NS, _REST_PER_RUN * last.duration_ns)


def warnings(store: Store, config: Config) -> list[str]:
    last = usage.last_run(store)
    found = [f"gc cannot free space: {last.failure}"] if last.failure else []
    if purge.is_unfinished(store):
        found.append("A purge has not yet erased all bytes. `ckptfs gc` finishes it.")
    if last.limit == config.max_store_size < last.history_bytes:
        found.append(
            f"History takes {last.history_bytes / MIB:.1f} MiB, more than max_store_size, because"
            f" this is never dropped: {'; '.join(_pins_in_words(last))}."
        )
    if time.time_ns() - last.pressed_ns < DAY * 1e9:
        talk = f", {last.pressed_conversations} transcript(s)" if last.pressed_conversations else ""
        found.append(
            f"To respect {last.pressed_by}, retention dropped {last.pressed_versions} version(s)"
            f"{talk} and {last.pressed_checkpoints} checkpoint(s) early."
        )
    if (free := reclaim.free_space(store)) < config.min_free_space:
        found.append(
            f"The store's disk has {free / MIB:.0f} MiB free, less than min_free_space, so little"
            " history is kept. Free some space."
        )
    return found


def _pins_in_words(last: LastRun) -> Iterator[str]:
    pins = [pin for pin in last.pins if pin.size > last.pinned_bytes // 10]
    for pin in pins:
        places = f" of {name_some((place for place, _ in pin.places), 3)}" if pin.places else ""
        yield f"{pin.size / MIB:.1f} MiB{places} in {pin.reason}"
    if not pins:
        yield "the turn that is under way"


def collect(
    store: Store, config: Config, before_dropping: BeforeDropping, *, thorough: bool = False
) -> Steps[GcReport]:
    """Apply retention. `thorough` also rewrites packs that hold little dead space."""
    return reclaim.exclusively(
        store, paced(store, _collect(store, config, before_dropping, thorough))
    )


def gc(store: Store, before_dropping: BeforeDropping) -> Steps[GcReport]:
    store.packs.leave_hold()
    return (
        yield from collect(store, settings.load(store.directory), before_dropping, thorough=True)
    )


def preview(store: Store, config: Config) -> GcReport:
    """What `collect` would do. Needs no lock; the sizes are estimates."""
    with store.snapshot():
        policy = Policy(store, config, time.time_ns())
        report = finish(_apply(store, config, policy, LastRun(), dry_run=True))
        report.store_bytes = max(store.size() - report.freed_bytes, 0)
        report.warnings = warnings(store, config)
    return report


def _collect(
    store: Store, config: Config, before_dropping: BeforeDropping, thorough: bool
) -> Steps[GcReport]:
    run = usage.last_run(store)
    run.started_ns, run.finished = time.time_ns(), False
    usage.remember(store, run)
    size_before = store.size()
    policy = Policy(store, config, run.started_ns)
    run.note_head(policy.head, policy.protected_since_ns)
    try:
        if policy.expired_until or _may_lack_room(store, config):
            yield from before_dropping(store, policy.head)
        reviews.drop_closed(store, run.started_ns - int(config.keep_daily * 1e9))
        keeps.drop_old(store, run.started_ns)
        comments.drop_old(store, run.started_ns)
        report = yield from _apply(store, config, policy, run, dry_run=False)
        del policy
        usage.remember(store, run)
        unused_room = max(config.max_store_size - report.history_bytes, 0)
        slack = min(unused_room // 2, store.size() // (100 if thorough else 4))
        run.failure = yield from _free_disk(store, min(slack, config.max_store_size // 20))
    except Damaged as error:
        run.failure = f"{error.cause} {error.hint}"
        usage.remember(store, run)
        store.commit()
        raise
    report.store_bytes = store.size()
    # What was recorded meanwhile has not been weighed, and counts as growth.
    run.store_bytes = min(report.store_bytes, max(size_before - report.freed_bytes + slack, 0))
    unpinned = run.history_bytes - run.pinned_bytes
    run.room = weighing.rooms(store, config, run.pinned_bytes, unpinned)[0].size
    run.finished, run.duration_ns = True, time.time_ns() - run.started_ns
    usage.remember(store, run)
    reclaim.empty_log(store)
    report.freed_bytes = max(size_before - report.store_bytes, 0)
    report.warnings = warnings(store, config)
    return report


def _may_lack_room(store: Store, config: Config) -> bool:
    """It errs toward yes, by half the limit, since the store can grow while it is weighed."""
    is_disk_low = reclaim.free_space(store) < 2 * config.min_free_space
    return is_disk_low or 2 * store.size() > config.max_store_size


def _apply(
    store: Store, config: Config, policy: Policy, run: LastRun, *, dry_run: bool
) -> Steps[GcReport]:
    """Drop what has to go, and note in `run` what is left."""
    yield from policy.survey()
    weights = Weights(store, policy)
    yield from weights.measure()
    rank, setting = weighing.choose(store, config, weights)
    rank = policy.between_turns(rank)
    dropping = Dropping(store, policy, weights, rank, dry_run=dry_run)
    yield from dropping.run()
    has_dropped = dropping.checkpoints or dropping.versions or dropping.conversations
    report = GcReport(
        dry_run=dry_run,
        checkpoints=dropping.checkpoints,
        versions=dropping.versions.total(),
        conversations=dropping.conversations,
        paths=[
            DroppedPath(path.decode(errors="backslashreplace"), dropping.versions[path], size)
            for path, size in dropping.sizes.most_common(_LISTED_PATHS)
        ],
        limited_by=setting if has_dropped else None,
        freed_bytes=weights.between(EXPIRED - 1, rank + 1),
        history_bytes=weights.between(rank, CURRENT),
    )
    if not dry_run:
        run.limit, run.history_bytes = config.max_store_size, report.history_bytes
        _note_usage(run, weights, (yield from weights.by_path(rank)))
        _note_pressure(run, report)
    return report


def _note_usage(run: LastRun, weights: Weights, sizes: Counter[tuple[Tier, bytes]]) -> None:
    every: Counter[bytes] = Counter()
    pinned: dict[Tier, Counter[bytes]] = {tier: Counter() for tier in _PIN_REASONS}
    for (tier, path), size in sizes.items():
        every[path] += size
        if tier.rank() >= PINNED:
            pinned[tier][path] = size
    run.places = usage.largest_places(every)
    run.pins = [
        Pin(reason, weights.by_rank[tier.rank()], usage.largest_places(pinned[tier]))
        for tier, reason in _PIN_REASONS.items()
    ]


def _note_pressure(run: LastRun, report: GcReport) -> None:
    if report.limited_by:
        if run.started_ns - run.pressed_ns > DAY * 1e9:
            run.pressed_versions = run.pressed_checkpoints = run.pressed_conversations = 0
        run.pressed_ns, run.pressed_by = run.started_ns, report.limited_by
        run.pressed_versions += report.versions
        run.pressed_checkpoints += len(report.checkpoints)
        run.pressed_conversations += report.conversations


def _free_disk(store: Store, slack: int) -> Steps[str]:
    """Returns what has gone wrong, if anything."""
    if purge.is_unfinished(store):
        yield from purge.erase_traces(store)
    elif stuck := (yield from reclaim.reclaim(store, slack)):
        return (
            f"{len(stuck)} pack(s) could not be rewritten. Free 20 MiB on the store's disk,"
            " or look for damage with `ckptfs verify`, then run `ckptfs gc`."
        )
    return ""
