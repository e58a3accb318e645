"""What is private leaves by no way out, unless it is asked for."""

import json
import os
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.errors import CkptfsError
from tests.sharing.test_bundles import decoded, exported, said, take
from tests.sharing.trees import assert_sound, write
from tests.support import run_detached
from tests.turns import Agent

TOKEN = "ghp_" + "a1" * 18
ROT13 = "git config filter.{0}.clean 'tr a-z n-za-m'; git config filter.{0}.smudge 'tr a-z n-za-m'"


@pytest.fixture
def repo(folder):
    folder.repo().configure().save()
    return folder


def ways_out(folder, *flags):
    """What a bundle of all the history says and holds; a push must hold the same secrets."""
    bundle, remote = folder.root.parent / "b", folder.root.parent / f"remote{len(flags)}"
    sent = folder.json("export", "1..", "-o", bundle, *flags)
    pushed = folder.json("push", remote, *flags)
    for key in ("left_out", "encrypted", "masked"):
        assert pushed[key] == sent[key]
    streams = [bundle, *remote.glob("packs/*.pack"), *remote.glob("lines/*/*")]
    return sent, b"".join(decoded(path.read_bytes()) for path in streams).decode(errors="replace")


def in_git(folder, made):
    return folder.sh(f"git log -p --no-textconv {made['branch']}").stdout


@pytest.mark.parametrize("trash", [".Trash-1000", ".Trash/1000"])
def test_the_trash_stays_at_home(repo, trash):
    repo.sh("mkdir conf; echo conf/prod.py >.gitignore; echo 'def HUSH(): pass' >conf/prod.py")
    start = repo.save()
    repo.sh(f"mkdir -p {trash}/files; mv conf/prod.py {trash}/files; echo v2 >a")
    last, top = repo.save(), trash.partition("/")[0]
    sent, data = ways_out(repo)
    assert top in sent["left_out"] and "HUSH" not in data
    assert b"HUSH" not in decoded(exported(Workspace(repo.root), last, with_explanation=True))
    for asked in [last], [f"{start}..{last}", "--each"], ["--since", start]:
        made = repo.json("commit", *asked)
        assert made["left_out"][0].startswith(top)
        assert "+v2" in in_git(repo, made) and "prod.py b/" not in in_git(repo, made)
        assert "HUSH" not in in_git(repo, made)
    assert "HUSH" in ways_out(repo, "--with-ignored")[1]
    assert "HUSH" in in_git(repo, repo.json("commit", last, "--with-private"))


def test_a_secret_written_before_its_ignore_rule_is_not_committed(repo):
    repo.sh("echo 'def HUSH(): pass' >local.py")
    only = repo.save()
    repo.sh("echo v2 >a")
    early = repo.save()
    repo.sh("echo local.py >.gitignore")
    repo.save()
    made = repo.json("commit", early)
    assert made["left_out"] == ["local.py"] and "HUSH" not in in_git(repo, made)
    assert "private: local.py" in repo.ckptfs("commit", only, check=False).stderr
    assert b"HUSH" not in decoded(exported(Workspace(repo.root), only, with_explanation=True))


def test_a_file_that_git_encrypts_does_not_leave_in_clear(repo):
    repo.sh("echo 'def hush_one(): pass' >vault.py; echo v2 >a")
    early = repo.save()
    repo.sh(f"{ROT13.format('git-crypt')}; echo 'vault.* filter=git-crypt' >.gitattributes")
    repo.sh("git add -A; git commit -qm vault")
    repo.save()
    repo.sh("echo 'def hush_two(): pass' >>vault.py; echo v3 >a")
    last = repo.save()
    sent, data = ways_out(repo)
    assert sent["encrypted"] == ["vault.py"] and "hush" not in data
    assert "encrypted, so left out:  vault.py" in repo.ckptfs("export", last, "-n").stdout
    assert b"hush" not in decoded(exported(Workspace(repo.root), last, with_explanation=True))
    made = repo.json("commit", last)
    assert not made["left_out"] and "uhfu_gjb" in in_git(repo, made)
    assert "hush" not in in_git(repo, made)

    # Git would add it in clear: before its attribute, and where the filter is not set up.
    made = repo.json("commit", early)
    assert made["left_out"] == ["vault.py"] and "hush" not in in_git(repo, made)
    repo.sh("git config --remove-section filter.git-crypt")
    for asked in [last], ["--since", last - 1]:
        made = repo.json("commit", *asked)
        assert made["left_out"] == ["vault.py"] and "hush" not in in_git(repo, made)
        assert "uhfu_bar" in repo.sh(f"git show {made['branch']}:vault.py").stdout

    assert "hush_two" in ways_out(repo, "--with-encrypted")[1]
    printed = repo.ckptfs("export", last, "-n", "--with-encrypted").stdout
    assert "sent in clear:  vault.py" in printed


def test_encrypted_files_are_those_that_git_says(repo):
    files = ["a.key", "open.key", "sub/b.key", "sub/c.key", "sub/in/d", "two words", "big.bin"]
    files += ["by-macro", "folder/e", "personal", "local.key", "by-command", "sub/top", "top"]
    rules = {
        ".gitattributes": "\ufeff[attr]hidden filter=crypt -diff\r\n*.key filter=git-crypt\r\n"
        '# top filter=lfs\nopen.key !filter\n"two words" filter=crypt\n*.bin filter=lfs\n'
        "by-macro hidden\nfolder filter=crypt\nby-command filter=Mine\n/top text filter=crypt",
        "sub/.gitattributes": "c.key -filter\nin/** filter=sops",
        ".git/info/attributes": "local.key -filter",
        os.path.expanduser("~/.config/git/attributes"): "personal filter=crypt",
    }
    repo.sh("git config filter.Mine.clean 'openssl enc'")
    workspace = Workspace(repo.root)
    last = write(workspace, dict.fromkeys(files, "text") | rules)
    told = repo.sh("git check-attr --stdin filter", input="\n".join(files)).stdout.splitlines()
    plain = ("unspecified", "unset", "lfs")
    expected = sorted(line.partition(":")[0] for line in told if not line.endswith(plain))
    assert workspace.export(last, dry_run=True).encrypted == expected and len(expected) == 8


@pytest.fixture
def talked(mounted, home):
    """A turn that quotes an env file, as it is and as it was."""
    mounted.repo().sh("echo '.env*' >.gitignore; echo OLD=long-gone-value >.env")
    (mounted.root / ".env").write_bytes(
        "\ufeffexport DB_PASS=sesame # ours\r\nODD='quo\"te\\é-value'\r\nMODE=true\r\n"
        "URL=pg://me:in4url@db/x\r\nADMIN_PASSWORD=user\r\n".encode()
    )
    transcript = home / "s1.jsonl"
    transcript.touch()
    agent, prompt = Agent(mounted, session="s1"), "x" * 180 + " use long-gone-value-and-more"
    mounted.sh("echo CUT=long-gone-value-and-more >.env.cut")
    agent.hook("UserPromptSubmit", prompt=prompt, transcript_path=str(transcript))
    nested = json.dumps({"output": f'quo"te\\é-value\n{TOKEN}'})
    reply = f"It is true: MODE=true, sesame, in4url, long-gone-value. {nested}"
    transcript.write_text(said("user", prompt) + said("assistant", reply))
    agent.sh("echo 'def login(): pass' >a.py # sesame")
    agent.hook("Stop", last_assistant_message=reply, transcript_path=str(transcript))
    mounted.ckptfs("save", "-m", "tried sesame")
    return mounted


HIDDEN = ("sesame", "in4url", "long-gone", "-value", "MODE=true", TOKEN)


def test_secrets_in_conversations_are_masked_and_counted(talked, plain):
    flags = ("--with-conversation", "--with-commands")
    sent, data = ways_out(talked, *flags)
    assert [word for word in HIDDEN if word in data] == []
    assert f"{sent['masked']} secrets" in talked.ckptfs("export", "1..", "-n", *flags).stdout
    assert sent["masked"] == 7
    target = plain("other")
    target.import_(talked.root.parent / "b", name="in")
    asked, reply = target.conversation("in:latest").messages
    assert (asked.role, asked.content[-7:]) == ("user", "use ***")
    assert reply.content == 'It is true: MODE=***, ***, ***, ***. {"output": "***\\n***"}'
    assert_sound(target)

    sent, data = ways_out(talked, *flags, "--unmasked")
    assert not sent["masked"] and all(word in data for word in HIDDEN)
    assert target.import_(talked.root.parent / "b").added, "it is not taken for the masked one"


def test_briefings_explanations_and_drafted_messages_are_masked(talked):
    workspace = Workspace(talked.root)
    stop = next(each.id for each in workspace.log() if each.trigger == "turn")
    texts = [workspace.handoff(), decoded(exported(workspace, stop, with_conversation=True))]
    for asked in ["--turn", "latest"], ["latest"]:
        texts.append(talked.json("commit", *asked)["commits"][0]["message"])
    assert [word for word in HIDDEN for text in texts if word in str(text)] == []
    assert all("***" in str(text) for text in texts)
    assert "sesame" in workspace.conversation().messages[1].content


def test_an_env_file_that_is_not_kept_is_masked_too(plain):
    source = plain("shop")
    write(source, {".ckptignore": ".env", ".env": "A=kept-nowhere", "example.env": "B=in-the-open"})
    data = decoded(exported(source, source.save(message="kept-nowhere, in-the-open").id))
    assert b"***, in-the-open" in data


def test_the_released_code_reads_what_is_masked(talked, released, tmp_path):
    talked.ckptfs("export", "1..", "-o", "../b", "--with-conversation", "--with-encrypted")
    target, program = tmp_path / "other", released / "ckptfs"
    target.mkdir()
    for word in "mount", "unmount":
        run_detached([program, word, target], "/")
    run_detached([program, "import", talked.root.parent / "b", "--name", "in"], target)
    shown = run_detached([program, "show", "in:latest", "--conversation"], target).stdout
    assert "MODE=***" in shown


def test_a_selection_says_what_else_leaves_and_takes_paths(mounted, plain):
    agent = Agent(mounted)
    agent.prompt("add a cart")
    agent.sh("mkdir src; echo cart >src/cart")
    mounted.sh("echo HUSH | tee diary src/notes")
    agent.stop()
    (note,) = mounted.json("export", "--turn", "latest", "-n")["notes"]
    assert "whole files" in note and "by user in diary" in note and "src/notes" in note
    assert note in mounted.ckptfs("export", "--turn", "latest", "-n").stderr
    sent = mounted.json("export", "--turn", "latest", "-o", "../b", "--", "src/cart")
    assert sent["left_out"] == ["diary", "src/notes"] and "meanwhile" not in sent["notes"][0]
    part = (mounted.root.parent / "b").read_bytes()
    assert b"HUSH" not in decoded(part)

    target = plain("other")
    write(target, {"diary": "mine"})
    target.restore(take(target, part).checkpoints[-1].ref)
    assert [Path(target.root, name).read_text() for name in ("diary", "src/cart")] == [
        "mine",
        "cart\n",
    ]
    source = Workspace(mounted.root)
    assert take(target, exported(source, turn="latest")).added, "the whole is not the part"
    with pytest.raises(CkptfsError, match="no typo"):
        source.export("latest", paths=["typo"], dry_run=True)
