import contextlib
import io
import itertools
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.daemon import writer
from ckptfs.edits import upkeep
from ckptfs.errors import CkptfsError
from ckptfs.protocol import peers
from ckptfs.recorder import jobs
from ckptfs.sharing.frames import read_frames
from ckptfs.store import location, steps
from tests.sharing.trees import assert_sound, fingerprint, stored, write
from tests.support import snapshot


def exported(workspace, *refs, **options):
    stream = io.BytesIO()
    workspace.export(refs, stream, **options)
    return stream.getvalue()


def decoded(data):
    return b"".join(frame.payload for frame in read_frames(io.BytesIO(data)))


def take(workspace, data, **options):
    return workspace.import_(io.BytesIO(data), **options)


def test_a_bundle_is_browsed_diffed_explained_and_restored_elsewhere(mounted, make_folder):
    mounted.sh(
        r"""mkdir -p src empty; echo 'def total(): return 1' >src/cart.py; echo .env >.gitignore
        echo secret >.env; printf 'a\r\nb\n' >"$(printf 'caf\351')"; ln -s src/cart.py link
        head -c 600000 /dev/urandom >big; ln big same; echo : >run; chmod 755 run"""
    )
    first = mounted.save()
    mounted.sh("echo 'def login(): pass' >>src/cart.py; mv run start", actor="claude")
    last = mounted.save("login")
    printed = mounted.ckptfs("export", str(first), "login", "-o", "../x.checkpoint").stdout
    assert "2 checkpoints" in printed and ".env" in printed

    other = make_folder("other")
    other.mount()
    other.sh("echo mine >.env; echo gone >extra; git init -q")
    own = other.save()
    before = snapshot(other.root)
    bundle = str(mounted.root.parent / "x.checkpoint")
    refs = [each["ref"] for each in other.json("import", bundle, "--name", "shop")["checkpoints"]]
    assert refs == [f"shop:{first}", f"shop:{last}"]
    assert snapshot(other.root) == before and other.json("log")[0]["id"] == own

    for number in (first, last):
        sides = mounted.root / f".checkpoints/{number}", other.root / f".checkpoints/shop:{number}"
        differing = subprocess.run(["diff", "-r", *sides], capture_output=True).stdout.decode()
        assert differing == f"Only in {sides[0]}: .env\n"
    changes = {(each["path"], each["change"]) for each in other.json("diff", *refs)}
    assert changes == {("src/cart.py", "modified"), ("start", "renamed")}
    assert [each["name"] for each in other.json("explain", "shop:login")["symbols"]] == ["login"]
    assert other.json("log", "--line", "shop")[0]["actors"] == ["claude"]

    other.ckptfs("restore", "shop:login", "--all")
    assert (other.root / ".env").read_text() == "mine\n" and (other.root / ".git/HEAD").exists()
    assert not (other.root / "extra").exists()
    assert (other.root / "same").samefile(other.root / "big")
    assert other.json("import", bundle)["added"] == 0
    other.ckptfs("verify")


def test_private_things_go_in_only_when_asked_for(mounted):
    mounted.sh("git init -q; git config user.name GIT-SECRET; echo EARLY-SECRET >early.key")
    mounted.save()
    mounted.sh("echo '*.key' >.gitignore; mkdir d.key; echo DEEP-SECRET >d.key/NAME-SECRET")
    mounted.sh("echo TRACKED >public.key; git add -f public.key")
    mounted.sh("echo text >a # COMMAND-SECRET")
    mounted.save()
    secrets = {
        "with_git": [b"GIT-SECRET"],
        "with_ignored": [b"EARLY-SECRET", b"DEEP-SECRET", b"NAME-SECRET"],
        "with_commands": [b"COMMAND-SECRET"],
    }
    with Workspace(mounted.root) as workspace:
        default = decoded(exported(workspace, "1..latest"))
        assert b"SECRET" not in default and b"TRACKED" in default
        for flag, texts in secrets.items():
            data = decoded(exported(workspace, "1..latest", **{flag: True}))
            assert all(text in data for text in texts), flag


def test_a_file_follows_gits_index_in_and_out_of_a_bundle(plain):
    source, target = plain("shop"), plain("other")
    subprocess.run(["git", "init", "-q", source.root], check=True)
    first = write(source, {".gitignore": "dist\n", "dist/a": "a", "dist/b": "b"})
    for arguments in (["add", "-f", "dist/a"], ["rm", "-qf", "--cached", "dist/a"]):
        subprocess.run(["git", "-C", source.root, *arguments], check=True)
        source.save()
    refs = [each.ref for each in take(target, exported(source, f"{first}..")).checkpoints]
    held = [sorted(stored(target, ref).keys() - {b".gitignore"}) for ref in refs]
    assert held[0] == held[-1] == [] and [b"dist", b"dist/a"] in held


def test_the_explanation_comes_along_without_the_tree_before(plain):
    source, target = plain("shop"), plain("other")
    write(source, {"a.py": "def old(): return 'BEFORE'\n", "b.py": "def same(): pass\n"})
    number = write(source, {"a.py": "class New:\n    x = 1\n"})
    data = exported(source, number, with_explanation=True)
    (ref,) = (each.ref for each in take(target, data).checkpoints)
    assert target.explain(ref).symbols == source.explain(number).symbols
    assert b"BEFORE" not in decoded(data)


def test_an_explanation_quotes_no_prompt_unless_conversations_go_too(plain):
    source = plain("shop")
    write(source, {"a.py": "x = 1\n"})
    Path(source.root, "a.py").write_text("x = 2\n")
    prompt = "We decided to use ZANZIBAR instead of polling."
    number = writer.save(location.find(source.root), trigger="turn", summary=prompt)
    assert "ZANZIBAR" in source.explain(number).intent.decisions[0]
    assert b"ZANZIBAR" not in decoded(exported(source, number, with_explanation=True))


def test_later_checkpoints_extend_a_line_and_others_start_one(plain):
    source, target = plain("shop"), plain("other")
    a, b, c = (write(source, {"f": text, text: text}) for text in "abc")
    assert take(target, exported(source, b)).lines == ["shop"]
    before = fingerprint(target)
    assert take(target, exported(source, b)).added == 0 and fingerprint(target) == before
    assert take(target, exported(source, b, c)).lines == ["shop"]
    assert take(target, exported(source, a, b)).lines == ["shop-2"]
    assert take(target, exported(source, c, with_ignored=True)).lines == ["shop-3"]
    for ref, number in {f"shop:{b}": b, f"shop:{c}": c, f"shop-2:{a}": a}.items():
        assert stored(target, ref) == stored(source, number)
    third = plain("third")
    take(third, exported(target, f"shop:{b}.."))
    assert stored(third, f"shop:{c}") == stored(source, c)


def edit_at_random(root, chance):
    def anywhere():
        return root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    def clear(path):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(True)

    path, other = anywhere(), anywhere()
    edits = [
        lambda: path.write_bytes(chance.randbytes(chance.choice([0, 9, 9, 200_000]))),
        lambda: path.write_text("same"),
        lambda: (clear(path), path.mkdir(parents=True)),
        lambda: path.mkdir(parents=True),
        lambda: (clear(path), path.write_text("was something else")),
        lambda: clear(path),
        lambda: path.rename(other),
        lambda: path.rename(other),
        lambda: os.link(path, other, follow_symlinks=False),
        lambda: path.symlink_to("nowhere/at/all"),
        lambda: path.chmod(chance.choice([0o700, 0o755])),
    ]
    with contextlib.suppress(OSError):
        chance.choice(edits)()


@pytest.mark.parametrize("seed", range(int(os.environ.get("CKPTFS_TEST_SEEDS", 3))))
def test_any_choice_of_checkpoints_arrives_identical(plain, seed):
    chance = random.Random(seed)
    source, target = plain("shop"), plain("other")
    numbers = []
    for _ in range(12):
        for _ in range(chance.randint(1, 14)):
            edit_at_random(Path(source.root), chance)
        numbers.append(source.save().id)
    refs = set()
    for end in (4, 8, 12, 12):
        chosen = chance.sample(numbers[:end], chance.randint(2, end))
        refs.update(each.ref for each in take(target, exported(source, *chosen)).checkpoints)
    for ref in refs:
        assert stored(target, ref) == stored(source, ref.partition(":")[2]), ref
    assert_sound(target)


def test_a_preview_and_a_failed_export_write_nothing(plain):
    source = plain("shop")
    write(source, {"a": "12345"})
    preview = source.export("latest", "../x.checkpoint", dry_run=True)
    assert (preview.files, preview.bytes, preview.dry_run) == (1, 5, True)
    for refs, output in [("99", "../x.checkpoint"), ("v1", "../x"), ("latest", "../no/x")]:
        with pytest.raises(CkptfsError):
            source.export(refs, output)
    assert not [path for path in Path(source.root).parent.iterdir() if path.is_file()]


def test_a_version_1_bundle_opens(plain):
    """The file was written by the first release. Never write it again."""
    target = plain("other")
    received = target.import_(Path(__file__).with_name("version-1.checkpoint"))
    assert [(each.ref, each.name) for each in received.checkpoints] == [
        ("shop:3", None),
        ("shop:7", "login"),
    ]
    numbers = "".join(f"{number % 1000}\n" for number in range(60_000)).encode()
    before, after = stored(target, "shop:3"), stored(target, "shop:login")
    assert {path: (mode, data) for path, (mode, _, data, _) in after.items()} == {
        b"caf\xe9": (0o100600, b""),
        b"empty": (0o40755, None),
        b"link": (0o120777, b"src/cart.py"),
        b"numbers": (0o100644, numbers),
        b"same": (0o100644, numbers),
        b"src": (0o40755, None),
        b"src/cart.py": (0o100644, b"def total(): pass\ndef login(): pass\n"),
        b"start": (0o100755, b"#!/bin/sh\r\n"),
    }
    assert before.keys() ^ after.keys() == {b"run", b"start", b"old"}
    assert after[b"same"][3] == [b"numbers", b"same"] and after[b"start"][1] == 17 * 10**17
    assert target.log(line="shop")[0].actors == ["claude"]
    assert_sound(target)


def said(role, text):
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    return json.dumps({"type": role, "uuid": text, "sessionId": "s1", "message": message}) + "\n"


def test_a_sessions_conversation_comes_along_when_asked(mounted, plain, home):
    transcript = home / "s1.jsonl"
    transcript.touch()

    def hook(event, **fields):
        common = {"session_id": "s1", "transcript_path": str(transcript), "cwd": str(mounted.root)}
        payload = json.dumps({"hook_event_name": event, **common, **fields})
        mounted.ckptfs("hook", "claude", input=payload)

    mounted.sh("git init -q")
    hook("UserPromptSubmit", prompt="add PRIVATE login")
    transcript.write_text(said("user", "add PRIVATE login") + said("assistant", "PRIVATE reply"))
    mounted.sh(
        "echo 'def login(): pass' >a.py", env={"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s1"}
    )
    hook("Stop", last_assistant_message="PRIVATE reply")
    turn = mounted.save(if_changed=True)
    target = plain("other")
    with Workspace(mounted.root) as source:
        assert b"PRIVATE" not in decoded(exported(source, session="s1", with_commands=True))
        assert str(turn) in source.export(session="s1", dry_run=True).checkpoints
        data = exported(source, turn, with_conversation=True)
        assert os.fsencode(home) not in decoded(data)
        (ref,) = (each.ref for each in take(target, data).checkpoints)
        messages = target.conversation(ref).messages
        assert messages == source.conversation(turn).messages and len(messages) == 2
        assert target.explain(ref).intent == source.explain(turn).intent
        found = source.bisect(1, turn, ["test", "!", "-e", "a.py"])
        assert (found.actors, found.prompt) == (["claude"], "add PRIVATE login")
    # A foreign transcript also holds permissions, so the agent gets a briefing instead of it.
    assert f"show {ref} --handoff" in target.restore(ref, conversation=True).resume
    assert "PRIVATE reply" in mounted.ckptfs("-C", target.root, "show", ref, "--handoff").stdout
    assert not list(home.glob(".claude/projects/*/*.jsonl"))
    drafted = mounted.json("commit", "--session", "s1")["commits"][0]["message"]
    assert drafted.startswith("add PRIVATE login\n") and "login in a.py" in drafted


def test_an_import_that_is_cut_short_or_meets_gc_leaves_whole_checkpoints(plain, monkeypatch):
    source, target = plain("shop"), plain("other")
    chance = random.Random(0)
    numbers = [write(source, {"big": chance.randbytes(99_000), f"d/{n}": "x"}) for n in range(3)]
    data = exported(source, *numbers)
    monkeypatch.setattr(steps, "STEP_SECONDS", 0)
    step, allowance = jobs.step, itertools.count(2, 3)

    def run_a_while(store, work):
        with contextlib.closing(work):
            for _ in range(next(allowance)):
                if step(store, work)[0]:
                    return None
                collector = jobs.steps_of(store, upkeep.gc, {}, peers.this_process(store.directory))
                while not step(store, collector)[0]:
                    pass
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(jobs, "run", run_a_while)
        received = None
        while received is None:
            with contextlib.suppress(KeyboardInterrupt):
                received = take(target, data)
            assert_sound(target)
    assert next(allowance) > 12 and received.lines == ["shop"]
    assert [stored(target, f"shop:{n}") for n in numbers] == [stored(source, n) for n in numbers]

    for doomed in (numbers[-1:], numbers):
        target.delete(*(f"shop:{number}" for number in doomed))
        target.gc()
        assert take(target, data).added == len(doomed)
        assert stored(target, "shop:latest") == stored(source, "latest")
        assert_sound(target)
