"""Naming, deleting and putting back checkpoints, as operations of the store's writer."""

from msgspec import Struct

from ckptfs.errors import Damaged, Refused
from ckptfs.model import LOCAL, Checkpoint
from ckptfs.store import refs
from ckptfs.store.checkpoints import check_name
from ckptfs.store.reserved import for_the_person
from ckptfs.store.store import Store
from ckptfs.store.thinning import drop_checkpoint


def _if_it_unnames(ref: str, name: str | None, **_: object) -> list[str] | None:
    return ["name", ref, "--remove"] if name is None else None


@for_the_person("take away the name that keeps a checkpoint", _if_it_unnames)
def set_name(store: Store, ref: str, name: str | None, expect: str | None = None) -> int:
    checkpoint = refs.resolve_checkpoint(store, ref)
    if expect not in (None, checkpoint.name or ""):
        now = f"been named {checkpoint.name!r}" if checkpoint.name else "lost its name"
        raise Refused(
            f"Checkpoint {ref} has since {now}. Nothing was changed.",
            "Name it again to replace that.",
        )
    if name is not None:
        check_name(name)
        holder = store.checkpoints.named(name, checkpoint.line)
        if holder and holder.id != checkpoint.id:
            taken = refs.ref_of(store, holder)
            raise Refused(
                f"Checkpoint {taken} already has the name {name!r}.",
                f"Choose another name, or free this one with `ckptfs name {taken} --remove`.",
            )
    checkpoint.name = name
    store.checkpoints.update(checkpoint)
    return checkpoint.id


@for_the_person("delete checkpoints", lambda targets: ["delete", *targets])
def delete(store: Store, targets: list[str]) -> list[str]:
    """All REFs are resolved first, so `latest latest~1` means two and one bad REF stops all."""
    found = [refs.resolve_checkpoint(store, ref) for ref in targets]
    doomed = {refs.ref_of(store, checkpoint): checkpoint for checkpoint in found}
    for checkpoint in doomed.values():
        # Read again: it may just have inherited actors from the one before.
        drop_checkpoint(store, store.checkpoints.get(checkpoint.id, checkpoint.line) or checkpoint)
    if store.checkpoints.latest(0, LOCAL) is None:
        raise Refused("A workspace keeps at least one checkpoint.", "Run `ckptfs save` first.")
    return list(doomed)


class Deleted(Struct):
    """All that a deleted checkpoint was."""

    checkpoint: Checkpoint
    attachments: dict[str, str]
    """Content hashes, in hex."""
    epoch: int
    heir: int | None
    """The checkpoint that took over its changes."""
    inherited_actors: list[str]


@for_the_person("delete checkpoints", lambda ref: ["delete", ref])
def delete_revivably(store: Store, ref: str) -> Deleted:
    checkpoint = refs.resolve_checkpoint(store, ref)
    line = checkpoint.line
    attachments = store.checkpoints.attachments(checkpoint)
    later = (
        number for number, _ in store.checkpoints.ids_and_names(line) if number > checkpoint.id
    )
    heir = store.checkpoints.get(next(later, 0), line)
    delete(store, [ref])
    return Deleted(
        checkpoint,
        {name: digest.hex() for name, digest in attachments.items()},
        store.epoch,
        heir.id if heir else None,
        [actor for actor in checkpoint.actors if heir and actor not in heir.actors],
    )


def revive(store: Store, deleted: Deleted) -> str:
    checkpoint, checkpoints = deleted.checkpoint, store.checkpoints
    line, change = checkpoint.point
    too_late = Refused(
        f"Checkpoint {checkpoint.id} cannot come back: history has been cleaned up since.",
        "`ckptfs log` lists the checkpoints that remain.",
    )
    if (
        deleted.epoch != store.epoch
        or line not in (known.id for known in store.lines())
        or store.journal_of(line).thinned(change, change)
    ):
        raise too_late
    if checkpoints.get(checkpoint.id, line):
        raise Refused(f"Checkpoint {checkpoint.id} is back already.")
    if checkpoint.name and checkpoints.named(checkpoint.name, line):
        raise Refused(
            f"Another checkpoint now has the name {checkpoint.name!r}.", "Rename that one first."
        )
    checkpoints.add(checkpoint)
    try:
        for name, digest in deleted.attachments.items():
            # Stored anew, so that a collection which is under way sees that it is wanted.
            content = store.content.put(store.content.read(bytes.fromhex(digest)))
            checkpoints.attach(checkpoint, name, content)
    except Damaged:
        raise too_late from None
    if deleted.heir and (heir := checkpoints.get(deleted.heir, line)):
        heir.actors = [actor for actor in heir.actors if actor not in deleted.inherited_actors]
        checkpoints.update(heir)
    return refs.ref_of(store, checkpoint)
