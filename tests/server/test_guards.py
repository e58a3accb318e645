"""No agent changes a guarded path, and the person is never refused."""

import collections
import json
import os
import subprocess
import sys

import pytest

from ckptfs import Workspace
from ckptfs.errors import BadInput, NotFound
from tests.agents.test_sandboxes import sandboxed
from tests.server import random_changes
from tests.support import clean_environment, run_detached
from tests.turns import Agent

SEEDS = range(int(os.environ.get("CKPTFS_TEST_GUARD_SEEDS", "1")))
TREE = """
mkdir -p a/b a/vault b/b b/a node_modules/a node_modules/b/a
for folder in . a a/b a/vault b/b b/a node_modules/a node_modules/b/a; do
    echo "$folder" | tee $folder/f >$folder/g
done
echo key | tee x.key >node_modules/b/x.key
ln a/b/f h; ln node_modules/a/f b/h; ln -s ../x.key a/h; ln -s ../a/vault b/g
"""


def play(folder, seed, steps, actor=None):
    command = [sys.executable, "-S", random_changes.__file__, str(seed), str(steps)]
    environment = {"CKPTFS_ACTOR": actor} if actor else {}
    return json.loads(run_detached(command, folder.root, environment).stdout)


def test_no_sequence_of_an_agents_operations_changes_what_is_guarded(make_folder):
    for seed in SEEDS:
        folder, ends = make_folder(f"work{seed}"), collections.Counter()
        folder.sh(TREE)
        descriptor = os.open(folder.root, os.O_RDONLY)
        underneath = f"/proc/self/fd/{descriptor}"
        with Workspace(folder.mount().root) as workspace:
            workspace.guard(random_changes.PATTERNS)
            for turn in range(3):
                if turn == 2:
                    folder.kill("server")
                    os.statvfs(folder.root)
                before = random_changes.guarded_state(underneath)
                ends.update(play(folder, 10 * seed + turn, 250, "claude"))
                assert random_changes.guarded_state(underneath) == before, seed
                play(folder, -10 * seed - turn - 1, 60)
            assert workspace.verify(live=True).ok, seed
        os.close(descriptor)
        folder.unmount()
        kinds = random_changes.operations("", "", "", []).keys() - {"hold"}
        unseen = [
            kind for kind in kinds for end in ("done", "refused") if not ends[f"{kind} {end}"]
        ]
        assert seed or not unseen


def refused(folder, script):
    done = folder.sh(script, "claude", check=False)
    return done.returncode != 0 and "not permitted" in done.stderr


def test_a_guard_holds_at_once_and_after_a_remount_by_every_name(mounted):
    mounted.sh("mkdir -p a/deep b; echo old >a/deep/f; ln a/deep/f b/other; echo old >a/g")
    holder = subprocess.Popen(
        ["bash", "-c", "exec 3>>b/other; echo; read; echo new >&3"],
        cwd=mounted.root,
        env=clean_environment(CKPTFS_ACTOR="claude"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    holder.stdout.readline()
    with Workspace(mounted.root) as workspace:
        workspace.guard(["/a/deep/f", "/c/g"])
    assert b"not permitted" in holder.communicate(b"\n")[1]
    mounted.unmount()
    mounted.mount()
    # Nothing has looked up the guarded name yet, and the last move would make /c/g.
    for script in ("echo new >b/other", "mv a moved", "mkdir d; touch d/g; mv d c"):
        assert refused(mounted, script), script
    mounted.sh("rm b/other a/g; mv d e", "claude")
    assert (mounted.root / "a/deep/f").read_text() == "old\n"


def test_what_was_refused_has_a_row_and_nothing_to_undo(project, in_project):
    project.sh("echo 1 | tee key >other")
    in_project.guard("./key")
    claude = Agent(project)
    claude.turn("edit", "echo 2 >other")
    claude.turn("tidy", "! rm key")
    row, edit = in_project.turns(["."])
    path = f"{project.root.name}/key"
    assert [(it.action, it.path, it.guard) for it in row.refused] == [("delete", path, f"/{path}")]
    assert row.changed == in_project.show(row.row).changed == f"refused to delete {path}"
    assert row.selection is None and not (row.destructive or edit.refused)
    assert in_project.last_step().id == edit.steps[0].id
    assert f"/{path}" in in_project.status().guards


def test_patterns_mean_what_people_type(project, in_project):
    project.sh("mkdir [id] real; touch [id]/page AGENTS; ln -s AGENTS CLAUDE; ln -s real linked")
    top, typed = f"/{project.root.name}", ["[id]/page", project.root / "CLAUDE", "linked/"]
    added = in_project.guard(typed).added
    assert {rf"{top}/\[id]/page", f"{top}/CLAUDE", f"{top}/AGENTS", f"{top}/real"} < set(added)
    assert refused(project, "echo x >CLAUDE") and refused(project, "touch linked/new")
    assert in_project.guard(typed, remove=True).removed == added[:3]
    with pytest.raises(NotFound):
        in_project.guard(["./AGENTS", "nothing"], remove=True)
    for pattern in ("", "/", "# note", "[a", "a\nb", "../../outside"):
        with pytest.raises(BadInput):
            in_project.guard(pattern)
    assert refused(project, "echo x >AGENTS")
    project.sh("mkdir modules source; ln -s ../source modules/own")
    assert in_project.guard("./modules").added == [f"{top}/modules"]


def test_a_sandbox_may_make_its_placeholders_and_they_stay_empty(project, in_project):
    in_project.guard(["./.bashrc", "./.aws/"])
    options = ["--bind", project.root.parent, project.root.parent, "--tmpfs", project.root / ".aws"]
    project.sh(
        sandboxed("true", *options, "--ro-bind", "/dev/null", project.root / ".bashrc"), "bot"
    )
    assert refused(project, "echo x >>.bashrc")
    project.sh("rm -r .aws .bashrc", "bot")
    assert refused(project, "touch .bashrc")
