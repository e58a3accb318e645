import shutil

from ckptfs.restore.applying import Planning
from ckptfs.restore.merging import merge_trees
from ckptfs.store import refs
from tests.support import snapshot


def merged(ours, make_folder, our_script, their_script, *, markers=False):
    """Run each script on a copy of the same files, then merge theirs into ours."""
    theirs = make_folder("theirs")
    ours.sh("mkdir d gone; for f in a b c; do seq -f $f%g 5 >d/$f; done; echo 1 >gone/f")
    shutil.copytree(ours.root, theirs.root, dirs_exist_ok=True)
    theirs.mount()
    start = theirs.save()
    ours.sh(our_script)
    theirs.sh(their_script)
    theirs.sync()
    with ours.store() as store, theirs.store() as other:
        base = other.tree(refs.resolve(other, start).point)
        with Planning(ours.place, store, "ckptfs merge") as planning:
            plan = merge_trees(base, planning.now, other.tree(), markers=markers)
            return planning.carry_out(plan, "merge")


def test_both_sides_edits_renames_and_modes_are_kept(mounted, make_folder):
    outcome = merged(
        mounted,
        make_folder,
        "sed -i 1s/.*/ours/ d/a d/b; mv d/a moved; chmod 600 d/c; echo same >both",
        "sed -i 2s/.*/theirs/ d/*; mkdir e; mv d/b e/b; rm -r gone; echo same >both; git init -q",
    )
    assert outcome.conflicts == []
    assert mounted.sh("find . -mindepth 1 | sort; head -qn2 moved e/b d/c").stdout.split() == [
        *("./both", "./d", "./d/c", "./e", "./e/b", "./moved"),
        *("ours", "theirs", "ours", "theirs", "c1", "theirs"),
    ]
    assert (mounted.root / "d/c").stat().st_mode & 0o777 == 0o600


def test_any_conflict_stops_all_of_it(mounted, make_folder):
    outcome = merged(
        mounted,
        make_folder,
        "rm d/a; mv d/b ours; echo 1 >both; echo 1 >kind; echo 2 >gone/f",
        "echo 6 >>d/a; mv d/b b; echo 2 >both; mkdir kind; echo 3 | tee kind/f fine; rm gone/*",
    )
    assert [c.path for c in outcome.conflicts] == ["both", "d/a", "gone/f", "kind/f", "ours"]
    assert not outcome.applied
    assert "fine" not in map(str, snapshot(mounted.root))
