"""Naming and deleting checkpoints, as operations of the store's writer."""

from ckptfs.errors import Refused
from ckptfs.model import LOCAL
from ckptfs.store import refs
from ckptfs.store.checkpoints import check_name
from ckptfs.store.operation import operation
from ckptfs.store.store import Store
from ckptfs.store.thinning import drop_checkpoint


@operation
def set_name(store: Store, ref: str, name: str | None) -> int:
    checkpoint = refs.resolve_checkpoint(store, ref)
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


@operation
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
