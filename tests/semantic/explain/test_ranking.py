"""What an explanation, and a commit message drafted from it, lead with."""

import msgspec
import pytest

from ckptfs.cli.explanation import render
from ckptfs.experiments.committing.messages import draft
from ckptfs.model import Checkpoint
from ckptfs.semantic.explain.results import Explanation, Intent
from ckptfs.semantic.explain.signatures import keeps_calls

PRICE = "def price(item):\n    return item.net * (1 + item.tax) - item.discount\n"
CART = "from pricing import price\n\ndef total(items):\n    return sum(price(i) for i in items)\n"
MODELS = "".join(f"class Model{n}:\n    size = {n}\n\n" for n in range(10))
PLAIN = {f"a{n:02}.py": f"def f{n}(a,b):\n    return a+b\n" for n in range(20)}
FORMATTED = {path: text.replace(",", ", ").replace("+", " + ") for path, text in PLAIN.items()}


def drafted(found):
    return draft([Checkpoint(change=1, time_ns=1, trigger="manual")], found).splitlines()


def test_a_renamed_function_that_is_still_called_leads_and_formatting_is_folded(explained):
    found = explained(
        PLAIN | {"pricing.py": PRICE, "cart.py": CART},
        FORMATTED | {"pricing.py": PRICE.replace("price", "cost"), "b.py": "def b(): pass\n"},
    )
    broken = "price was renamed to cost, but cart.py:4 still uses it"
    assert found.headline == broken
    assert [(h.text, h.path, h.symbols) for h in found.highlights] == [
        (broken, "pricing.py", ["cost"])
    ]
    ranked = sorted(found.files, key=lambda file: file.rank)
    assert [file.path for file in ranked if not file.folded] == ["pricing.py", "b.py"]
    lines = list(render(found))
    assert [at for at, line in enumerate(lines) if broken in line] == [0]
    assert [line for line in lines if "a0" in line] == [
        "formatting only: a00.py, a01.py, a02.py and 17 more"
    ]
    assert any("a19.py" in line for line in render(found, full=True))
    assert drafted(found) == [
        "Rename price to cost",
        "",
        f"- Note: {broken}",
        "- Rename price to cost in pricing.py",
        "- Add b in b.py",
        "- Reformat a00.py, a01.py, a02.py and 17 more",
    ]


def test_a_renamed_and_edited_file_is_one_rename_and_one_edit(explained):
    user = "from models import Model1, Model2\n\ndef make():\n    return Model1(), Model2()\n"
    edited = MODELS + "def extra():\n    pass\n"
    found = explained(
        {"models.py": MODELS, "app.py": user}, {"models.py": None, "entities.py": edited}
    )
    assert [(f.path, f.old_path) for f in found.files] == [("entities.py", "models.py")]
    assert [(s.change, s.name) for s in found.symbols] == [("added", "extra")]
    assert [h.text for h in found.highlights] == [
        "models.py was renamed to entities.py, but app.py:4 still uses it"
    ]
    assert drafted(found)[0] == "Rename models.py to entities.py"


def test_files_that_change_folder_together_are_one_item(explained):
    old = {f"lib/{path}": text for path, text in PLAIN.items()}
    found = explained(old, dict.fromkeys(old) | {f"src/{p}": text for p, text in PLAIN.items()})
    assert found.headline == "> 20 files in lib/ as src/"
    assert "src/  renamed from 20 files in lib/" in render(found)
    assert drafted(found) == ["Move 20 files in lib/ to src/"]


@pytest.mark.parametrize(
    ("confidence", "shown", "draft"),
    [
        (0.49, [], ["Update price in p.py"]),
        (0.7, ["Intent: fix, 70% sure"], ["Fix price", "", "- Update price in p.py"]),
    ],
)
def test_an_unsure_intent_is_left_out(explained, confidence, shown, draft):
    found = explained({"p.py": PRICE}, {"p.py": PRICE.replace("1 +", "2 +")})
    found.intent = Intent(kind="fix", confidence=confidence, evidence=[])
    assert [line for line in render(found) if line.startswith("Intent")] == shown
    assert drafted(found) == draft


def test_no_bullet_is_repeated(explained):
    java = "class A {\n int f(int a) { return 1; }\n int f(long a) { return 1; }\n}\n"
    found = explained({"A.java": java}, {"A.java": java.replace("1", "2"), "N.py": MODELS})
    bullets = drafted(found)[2:]
    assert "- Update A.f in A.java" in bullets and len(set(bullets)) == len(bullets)


@pytest.mark.parametrize(
    ("added", "alarms"),
    [("rate", True), ("rate=1", False), (", ".join(f"rate{n}=1" for n in range(60)), False)],
)
def test_only_a_signature_that_breaks_calls_leads(explained, added, alarms):
    changed = {"pricing.py": PRICE.replace("(item)", f"(item, {added})")}
    found = explained({"pricing.py": PRICE, "cart.py": CART}, changed)
    assert ("cart.py:4 was not updated" in found.headline) == alarms


@pytest.mark.parametrize(
    ("old", "new", "is_typed", "kept"),
    [
        ("def f(a)", "def f(a: dict[str, int], *, b=(1, 2)) -> int", False, True),
        ("def f(a, b=1)", "def f(a, b=',', **rest)", False, True),
        ("def f(a, b=1)", "def f(a, b)", False, False),
        ("def f(a, b=1)", "def f(a)", False, False),
        ("def f(a, b)", "def f(b, a)", False, False),
        ("def f(a, b)", "def f(a, *, b)", False, False),
        ("def f(a)", "async def f(a)", False, False),
        ("function f(a: A)", "function f(a: A, b?: B, ...c: C[])", True, True),
        ("function f(a: A)", "function f(a: B)", True, False),
        ("func (r R) F(a int)", "func (r R) F(a int, b int)", True, False),
    ],
)
def test_which_signatures_keep_their_calls(old, new, is_typed, kept):
    assert keeps_calls(old, new, is_typed=is_typed) == kept


def test_an_explanation_from_an_older_bundle_is_still_shown(explained):
    found = msgspec.to_builtins(explained({"p.py": PRICE}, {"p.py": ""}))
    del found["headline"], found["highlights"]
    lines = list(render(msgspec.convert(found, Explanation)))
    assert lines[0].endswith("- price") and "Impact: high; the public price is deleted" in lines


def test_an_overload_that_is_added_beside_a_changed_one(explained):
    def java(*parameters):
        methods = "".join(f"  static int f({each}) {{ return 1; }}\n" for each in parameters)
        return f"class A {{\n{methods}}}\n"

    user = "class B {\n  int g() { return A.f(1); }\n}\n"
    found = explained({"A.java": java("int a"), "B.java": user}, {"A.java": java("char a", "")})
    assert found.headline == "A.f has a new signature, and B.java:2 was not updated"
