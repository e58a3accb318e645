import pytest

from ckptfs.errors import NotFound
from ckptfs.semantic.deps import Named, describe
from ckptfs.semantic.diagrams import draw

SHOP = {
    "app.py": "from shop.views import show\ndef main(): show()",
    "shop/__init__.py": "",
    "shop/views.py": "from .cart import Cart\ndef show(): Cart.total()\nclass Gift(Cart): pass",
    "shop/cart.py": """
        import decimal
        from . import db
        from .missing import nothing
        class Cart(db.Row):
            def total(self): return self.items()
            def items(self): return db.query()
        def unrelated(): pass
        """,
    "shop/db.py": "from .pool import connect\nclass Row(dict): pass\ndef query(): connect()",
    "shop/pool.py": "def connect(): pass",
}


def test_a_file(project_of):
    deps = describe(project_of(SHOP), "shop/cart.py")
    assert (deps.imports, deps.transitive) == (["shop/db.py"], ["shop/db.py", "shop/pool.py"])
    assert deps.dependents == ["shop/views.py"]
    assert deps.transitive_dependents == ["shop/views.py", "app.py"]
    assert (deps.packages, deps.unresolved, deps.cycle) == (["decimal"], [".missing"], [])
    assert [named.name for named in deps.call_chains[0]] == [
        "Cart.total",
        "Cart.items",
        "query",
        "connect",
    ]
    assert {(link.child.name, link.parent) for link in deps.inheritance} == {
        ("Gift", Named("shop/cart.py", "Cart")),
        ("Cart", Named("shop/db.py", "Row")),
        ("Row", Named("", "dict")),
    }


def test_the_measures_follow_their_formulas(project_of):
    deps = describe(project_of(SHOP), "shop/cart.py")
    (coupling,) = deps.coupling
    # Of four symbols, Cart and Cart.items use db, and all but `unrelated` are joined.
    assert (coupling.symbols, coupling.uses, coupling.strength) == (["Row", "query"], 2, 2 / 4)
    assert deps.cohesion == 3 / 6
    assert deps.instability == 1 / 2


def test_one_symbol_has_its_callers_too(project_of):
    deps = describe(project_of(SHOP), "shop/cart.py", "total")
    assert [symbol.name for symbol in deps.symbols] == ["Cart.total"]
    assert [named.name for named in deps.call_chains[0]] == ["main", "show", "Cart.total"]
    with pytest.raises(NotFound, match=r"Did you mean Cart\.total"):
        describe(project_of(SHOP), "shop/cart.py", "Cart.totl")


def test_a_folder(project_of):
    deps = describe(project_of(SHOP), "shop")
    assert (deps.imports, deps.dependents, deps.instability) == ([], ["app.py"], 0)


def test_a_cycle(project_of):
    deps = describe(
        project_of({"a.py": "import b", "b.py": "import c", "c.py": "import a"}), "a.py"
    )
    assert deps.cycle == ["a.py", "b.py", "c.py", "a.py"]
    assert deps.transitive == ["b.py", "c.py"]


def test_names_stay_text_in_diagrams(project_of):
    deps = describe(project_of({'x"]<\n\\.js': "import './b'", "b.js": ""}), "b.js")
    assert draw(deps, "mermaid").splitlines()[:4] == [
        "graph LR",
        '  n0["x#34;#93;#60;#92;n#92;#92;.js"]',
        '  n1["b.js"]',
        "  n0 --> n1",
    ]
    assert r'  "x\"]<\\n\\\\.js" -> "b.js";' in draw(deps, "dot").splitlines()
