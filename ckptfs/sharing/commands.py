"""From what `export`, `import`, `push` and `pull` are asked for to the transfer."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO

import msgspec

from ckptfs.analysis.explain import explain
from ckptfs.daemon import writer
from ckptfs.errors import BadInput, NotFound
from ckptfs.history.choosing import choose, holding
from ckptfs.history.compare import Comparison
from ckptfs.history.diff import others_by_actor
from ckptfs.history.open_workspace import OpenWorkspace, Path
from ckptfs.history.resolving import is_now
from ckptfs.history.selection import Selected, Selection, select
from ckptfs.model import LOCAL, Checkpoint, Point, Progress, is_under
from ckptfs.sharing import bundles
from ckptfs.sharing.arrival import Terms, line_name
from ckptfs.sharing.frames import Malformed
from ckptfs.sharing.outgoing import Scope
from ckptfs.sharing.pull import pull
from ckptfs.sharing.push import push
from ckptfs.sharing.records import MAX_CONTENT_BYTES
from ckptfs.sharing.remotes import open_remote
from ckptfs.sharing.results import Received, Sent
from ckptfs.store.refs import ref_of
from ckptfs.store.row_ids import is_row_id

File = Path | IO[bytes]


def export(
    workspace: OpenWorkspace,
    refs: Sequence[str | int] | str | int,
    output: File | None,
    *,
    asked: Selection,
    scope: Scope,
    dry_run: bool,
    progress: Progress | None,
) -> Sent:
    if output is None and not dry_run:
        raise BadInput("There is no file to write to.", "Add -o FILE.checkpoint.")
    typed = [refs] if isinstance(refs, str | int) else refs
    rows = [ref for ref in typed if is_row_id(workspace.store, ref)]
    given = [_up_to_latest(workspace, ref) for ref in typed]
    if asked.has_options or rows or given != list(typed):
        writer.save(workspace.place, if_changed=True, progress=progress)
    else:
        writer.sync(workspace.place, progress=progress)
    selected = None
    if not (asked.is_own or rows) and asked.since is None:
        chosen = choose(workspace.store, given, asked.session)
        if asked.session is not None:
            selected = select(workspace, asked)
    elif len(given) > 1:
        raise BadInput(
            "A row or a selection goes with no further REF.",
            "A range such as t4..t9 holds several rows.",
        )
    else:
        ref = given[0] if given else None
        selected = select(workspace, msgspec.structs.replace(asked, ref=ref))
        chosen = holding(selected)
    if not all(checkpoint.id for checkpoint in chosen):
        raise BadInput(
            "A bundle holds checkpoints, not moments.",
            "Give a checkpoint from `ckptfs log`, or a range such as @1h..latest.",
        )
    scope = scope._replace(paths=_held_paths(workspace, asked, chosen))
    path = ""
    with ExitStack() as stack:
        if isinstance(output, str | os.PathLike):
            path = os.path.abspath(os.path.join(workspace.path, output))
            stack.enter_context(bundles.file_errors("write", path))
            output = None if dry_run else stack.enter_context(bundles.whole_file(path))
        sent = bundles.export(
            workspace.place,
            workspace.store,
            chosen,
            None if dry_run else output,
            scope=scope,
            explain=partial(_encoded_explanation, workspace),
            progress=progress or _silent,
        )
    sent.destination = path
    if selected and not selected.is_by_anyone:
        sent.notes = _beyond(selected, chosen, sent)
    return sent


def _up_to_latest(workspace: OpenWorkspace, ref: str | int) -> str | int:
    """`now` is `latest`, once what is unsaved has been saved."""
    start, dots, end = str(ref).rpartition("..")
    return f"{start}{dots}latest" if is_now(workspace, end.strip()) else ref


def _held_paths(
    workspace: OpenWorkspace, asked: Selection, chosen: list[Checkpoint]
) -> list[bytes]:
    paths = [workspace.inside(path) for path in asked.paths]
    for path in paths:
        if not any(workspace.store.tree(each.point).get(path) for each in chosen):
            raise NotFound(
                f"There is no {os.fsdecode(path)} in these checkpoints.",
                "`ckptfs history PATH` lists a file's versions.",
            )
    return paths


def _beyond(selected: Selected, chosen: list[Checkpoint], sent: Sent) -> list[str]:
    """What leaves although it was not selected."""
    store, absent = selected.store, [os.fsencode(path) for path in sent.left_out]
    with store.snapshot():
        made = msgspec.structs.replace(selected, paths=[]).changes()
        start = min(chosen[0].change, made[0].id - 1) if made else chosen[0].change
        old, new = (store.tree(Point(LOCAL, change)) for change in (start, chosen[-1].change))
        compared = Comparison(old, new, selected.paths, everything=True)
        compared.changes = [
            c for c in compared.changes if not any(is_under(c.path, top) for top in absent)
        ]
        others = others_by_actor(compared, made, store)
    meanwhile = f", with edits made meanwhile by {others}" if others else ""
    return [
        f"This holds whole files as they were, not only {selected.scope}: all earlier work in"
        f" them{meanwhile}. `-- PATH…` sends fewer files, and `ckptfs show --patch` with the same"
        " selection gives only its edits."
    ]


def import_(
    workspace: OpenWorkspace,
    file: File,
    *,
    name: str | None,
    with_git: bool,
    max_size: int | None,
    progress: Progress | None,
) -> Received:
    terms, source = _terms(name, with_git, max_size), "The bundle"
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            source = os.fspath(file)
            with bundles.file_errors("read", source):
                file = stack.enter_context(open(os.path.join(workspace.path, source), "rb"))
        try:
            return bundles.import_(
                workspace.place, workspace.store, file, terms, progress or _silent
            )
        except Malformed as error:
            raise error.about(source) from None


def push_to(
    workspace: OpenWorkspace,
    url: str | os.PathLike[str],
    *,
    endpoint: str | None,
    scope: Scope,
    dry_run: bool,
    progress: Progress | None,
) -> Sent:
    remote = open_remote(os.fspath(url), workspace.path, endpoint)
    writer.save(workspace.place, if_changed=True, progress=progress)
    return push(
        workspace.place,
        workspace.store,
        remote,
        scope=scope,
        explain=partial(_encoded_explanation, workspace),
        dry_run=dry_run,
        progress=progress or _silent,
    )


def pull_from(
    workspace: OpenWorkspace,
    url: str | os.PathLike[str],
    *,
    endpoint: str | None,
    with_git: bool,
    max_size: int | None,
    progress: Progress | None,
) -> Received:
    remote = open_remote(os.fspath(url), workspace.path, endpoint)
    terms = _terms(None, with_git, max_size)
    return pull(workspace.place, workspace.store, remote, terms, progress or _silent)


def _encoded_explanation(
    workspace: OpenWorkspace, checkpoint: Checkpoint, may_quote: bool
) -> bytes:
    explanation = explain(workspace, ref_of(workspace.store, checkpoint))
    if not may_quote:
        intent = msgspec.structs.replace(explanation.intent, decisions=[], evidence=[])
        explanation = msgspec.structs.replace(explanation, intent=intent)
    try:
        return msgspec.msgpack.encode(explanation)
    except UnicodeEncodeError:  # It names a file whose name is not text.
        return b""


def _silent(counts: object) -> None:
    pass


def _terms(name: str | None, with_git: bool, max_size: int | None) -> Terms:
    if name is not None and name != line_name(name):
        raise BadInput(
            f"{name!r} cannot name a line: use up to 40 letters, digits, '_' and '-'.",
            f"Try {line_name(name)}.",
        )
    return Terms(name, with_git, MAX_CONTENT_BYTES if max_size is None else max_size)
