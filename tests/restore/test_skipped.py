from ckptfs import Workspace


def test_files_come_back_into_a_folder_that_has_become_skipped(mounted):
    mounted.sh(
        "mkdir -p scripts/bin scripts/deep; cd scripts; echo old | tee job deep/x bin/y bin/z"
    )
    mark = mounted.save()
    mounted.sh("cd scripts; rm -r ./*; touch pyvenv.cfg; mkdir bin; echo venv >bin/z")
    workspace = Workspace(mounted.root)
    workspace.restore(mark, "scripts/job")
    assert mounted.sh("cat scripts/job; ls scripts").stdout == "old\nbin\njob\npyvenv.cfg\n"
    outcome = workspace.restore(mark)
    assert mounted.sh("cd scripts; cat deep/x bin/y bin/z").stdout == "old\nold\nvenv\n"
    assert [item.path for item in outcome.left_alone] == ["scripts/bin/z"]


def test_what_is_skipped_and_gone_needs_reinstalling_and_caches_go_unsaid(mounted):
    mounted.sh("mkdir .venv __pycache__ .mypy_cache; touch a .venv/pyvenv.cfg __pycache__/a.pyc")
    mark = mounted.save()
    mounted.sh("rm -r a .venv __pycache__", actor="agent")
    workspace = Workspace(mounted.root)
    for outcome in workspace.restore(mark, dry_run=True), workspace.undo(by="agent"):
        assert [item.path for item in outcome.left_alone] == [".venv"]
        (warning,) = outcome.warnings
        assert warning.startswith(".venv is gone") and "Reinstall" in warning


def test_undo_brings_back_source_that_a_venv_was_made_over(mounted):
    mounted.sh("mkdir -p scripts/deep; cd scripts; echo old | tee job deep/x")
    mounted.save()
    mounted.sh("cd scripts; rm -r ./*; touch pyvenv.cfg; mkdir bin; echo venv >bin/python")
    Workspace(mounted.root).undo()
    assert mounted.sh("cd scripts; cat job deep/x").stdout == "old\nold\n"


def test_a_folder_that_was_renamed_out_of_being_skipped_goes_back_with_its_files(mounted):
    mounted.sh("echo datasets/ >.ckptignore; mkdir -p datasets/sub; echo 1 >datasets/sub/only")
    mounted.save()
    mounted.sh("mv datasets data", "agent")
    mounted.save()
    mounted.sh("echo 2 >>data/sub/only; echo 3 >data/new", "agent")
    Workspace(mounted.root).undo(by="agent")
    assert (
        mounted.sh("find data* -type f; cat datasets/sub/only").stdout == "datasets/sub/only\n1\n"
    )
