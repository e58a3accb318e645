import random
from collections import Counter
from pathlib import Path

import pytest

from ckptfs import Workspace
from ckptfs.errors import BadInput, Damaged, NotFound
from ckptfs.history import matching
from ckptfs.store.packs import Packs


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def test_each_line_is_found_once_with_its_writer_and_a_ref_that_reads(mounted, workspace):
    mounted.sh(r"printf 'key stays\nkey goes\n' >a; echo 'key deleted' >b", actor="A")
    for command in ("sed -i 1itop a", "rm b", "mv a c", "mv c c~; sed 3d c~ >c; rm c~"):
        mounted.sh(command)
    mounted.sh("echo 'key new' >>c", actor="B")
    found = workspace.search("key")
    assert [(f.path, f.line, f.text, f.actor, f.gone) for f in found] == [
        ("c", 2, "key stays", "A", False),
        ("c", 3, "key new", "B", False),
        ("c", 3, "key goes", "A", True),
        ("b", 1, "key deleted", "A", True),
    ]
    for line in found:
        assert workspace.read(line.path, line.ref).decode().split("\n")[line.line - 1] == line.text
    assert workspace.search("key", limit=1) == found[:1]
    assert workspace.search("key", "c") == found[:3]

    workspace.save("kept")
    workspace.config("keep_versions", "0")
    mounted.unmount()
    workspace.gc()
    # The version under the first name is in the checkpoint that keeps the deleted file.
    assert [workspace.read(f.path, f.ref) for f in workspace.search("stays", "c")] == [
        (mounted.root / "c").read_bytes()
    ]


def test_paths_names_and_git_ignored_files(mounted, workspace):
    mounted.sh(r"git init -q; mkdir -p src/d out; printf '.env\nout\n' >.gitignore")
    mounted.sh("echo key | tee src/d/a.py src/b.md .env out/c; ln -s key link; printf 'key\\0' >x")

    def paths(*typed, **options):
        return {line.path for line in workspace.search("key", *typed, **options)}

    assert paths() == paths(".") == paths("src") == {"src/d/a.py", "src/b.md"}
    assert paths("*.py") == paths("a.py") == {"src/d/a.py"}
    assert paths(".env", "out") == paths(all=True) - paths() == {".env", "out/c"}
    with pytest.raises(NotFound, match="No version of srcc"):
        paths("srcc")


def test_patterns_and_text_as_people_save_it(mounted, workspace):
    (mounted.root / "a").write_bytes("\ufeffÉté a.b\r\naxb\r\n".encode() + b"caf\xe9 A.B")
    (mounted.root / "long").write_text("x" * 300_000 + "needle" + "y" * 300_000)

    def numbers(text, **options):
        return [line.line for line in workspace.search(text, "a", **options)]

    assert numbers("a.b") == numbers("éTÉ", ignore_case=True) == [1]
    assert numbers("a.b", ignore_case=True) == [1, 3]
    assert numbers("^(Été )?a.b$", regex=True) == [1, 2]
    assert numbers(r"b\sa", regex=True) == []
    (found,) = workspace.search("needle")
    assert "xneedley" in found.text and len(found.text) == matching.LONGEST_LINE + 2
    for bad in ("", "a\nb", "(", "[[:digit:]]", "a" * 20_000):
        with pytest.raises(BadInput):
            workspace.search(bad, regex=True)


def test_large_files_are_searched_across_chunks_each_read_once(mounted, workspace, monkeypatch):
    rng = random.Random(0)
    text = [f"{rng.randbytes(rng.randrange(900)).hex()} {n}" for n in range(900)]
    for end in (300, 600, 900):
        for name in ("a", "copy"):
            (mounted.root / name).write_text("\n".join(text[:end]) + "\n")
        mounted.save()
    found = workspace.search(r"^\w* \d+$", "a", regex=True)
    assert [line.line for line in found] == list(range(1, 901))
    assert all(line.text.strip("…") in text[line.line - 1] for line in found)

    reads, get = Counter(), Packs.get
    monkeypatch.setattr(Packs, "get", lambda self, name: reads.update([name]) or get(self, name))
    assert workspace.search("absent") == []
    assert set(reads.values()) == {1}


@pytest.mark.parametrize("bulk_from", [1, 500])
def test_damage_is_named_and_the_rest_is_searched(mounted, workspace, monkeypatch, bulk_from):
    monkeypatch.setattr(matching, "_BULK_FROM", bulk_from)
    mounted.sh("echo key-one >a; echo key-two >b")
    mounted.unmount()
    (pack,) = Path(mounted.place.store, "packs").iterdir()
    pack.write_bytes(pack.read_bytes().replace(b"key-one", b"key-bad"))
    with pytest.raises(Damaged):
        workspace.search("key")
    damaged = []
    assert [line.path for line in workspace.search("key", on_damage=damaged.append)] == ["b"]
    assert damaged == ["a"]


def test_the_command(mounted):
    mounted.sh(r"mkdir d; printf 'one\n-Key \033[2J\n' >d/a; rm d/a", actor="A")
    (found,) = mounted.json("search", "-iE", "k.y", "d")
    ref, row = found.pop("ref"), found.pop("row")
    assert found == {"path": "d/a", "line": 2, "text": "-Key \033[2J", "actor": "A", "gone": True}
    shown = mounted.ckptfs("search", "--", "-Key", cwd=mounted.root / "d").stdout
    assert shown.split() == [ref, row, "A", "gone", "a:2", "-Key", r"\x1b[2J"]
    assert "Nothing found" in mounted.ckptfs("search", "absent").stderr
