import pytest

from ckptfs.semantic.references import users

# Each: the files, with the definition's first; the symbol; and its users (`?`: not certain).
CASES = {
    "python alias and re-export": (
        {
            "pkg/a.py": "def find(): pass",
            "pkg/__init__.py": "from .a import find as lookup",
            "b.py": "import pkg\nfrom pkg import lookup as l\ndef f(): l()\ndef g(): pkg.lookup()",
            "c.py": "from pkg.a import *\ndef hidden(find): find()\ndef h(): map(find, [])",
            "d.py": "import pkg\ndef find(): pass\ndef other(): find()",
        },
        "find",
        "b.py f call, b.py g call, c.py h reference",
    ),
    "python inherited method": (
        {
            "a.py": "class A:\n def run(self): pass",
            "b.py": "from a import A\nclass B(A):\n def go(self): self.run()",
            "c.py": "from b import B\nclass C(B):\n def run(self): super().run()",
            "d.py": "from a import A\nimport trio\ndef f(x): x.run()\ndef g(): trio.run()",
        },
        "A.run",
        "b.py B.go call, c.py C.run call, d.py f call?",
    ),
    "typescript default through a barrel": (
        {
            "a.ts": "export default class Cart {}",
            "index.ts": "export { default as Basket } from './a'",
            "b.ts": "import { Basket as B } from '.'\nfunction f(x: B) {}\nclass C extends B {}",
            "c.ts": "import Any from './a'\nconst g = () => new Any()",
        },
        "Cart",
        "b.ts f type, b.ts C inherit, c.ts g new",
    ),
    "commonjs": (
        {
            "a.js": "function find() {}\nmodule.exports = { find }",
            "b.js": "const a = require('./a')\nfunction f() { a.find() }",
            "c.js": "function g() { const { find } = require('./a'); find() }",
        },
        "find",
        "a.js  reference, b.js f call, c.js g call",
    ),
    "go": (
        {
            "db/a.go": "package db\nfunc Find() {}",
            "db/b.go": "package db\nfunc g() { Find() }",
            "go.mod": "module m",
            "main.go": 'package main\nimport "m/db"\nfunc main() { db.Find() }',
        },
        "Find",
        "db/b.go g call, main.go main call",
    ),
    "rust": (
        {
            "src/db.rs": "pub struct Db;\nimpl Db { pub fn open() {} fn again() { Self::open() } }",
            "src/lib.rs": "mod db;\npub use db::Db;",
            "src/b.rs": "use crate::Db;\nfn f() { Db::open() }",
            "src/c.rs": "fn g() { crate::db::Db::open() }",
        },
        "Db.open",
        "src/b.rs f call, src/c.rs g call, src/db.rs Db.again call",
    ),
    "java": (
        {
            "A.java": "package p; class A { static void go() {} void again() { go(); } }",
            "B.java": "package p; class B { void f() { A.go(); } }",
            "C.java": "package q; import static p.A.go; class C { void g() { go(); } }",
        },
        "A.go",
        "A.java A.again call, B.java B.f call, C.java C.g call",
    ),
    "c through the linker": (
        {
            "a.c": "int find(void) { return 1; }",
            "a.h": "int find(void);",
            "b.c": '#include "a.h"\nint main(void) { return find(); }',
        },
        "find",
        "b.c main call",
    ),
    "c++ method defined outside its class": (
        {
            "a.cpp": '#include "a.h"\nint Db::open() { return 1; }',
            "a.h": "class Db { static int open(); int again() { return open(); } };",
            "b.cpp": '#include "a.h"\nint main() { return Db::open(); }',
        },
        "Db.open",
        "a.h Db.again call, b.cpp main call",
    ),
    "ruby": (
        {
            "cart.rb": "module Shop\n class Cart\n end\nend",
            "b.rb": "module Shop\n def f = Cart.new\nend",
            "c.rb": "class Big < Shop::Cart\nend",
        },
        "Shop.Cart",
        "b.rb Shop.f new, c.rb Big inherit",
    ),
    "php": (
        {
            "A.php": "<?php namespace P; class A { function go() { $this->go(); } }",
            "B.php": r"<?php use P\A as X; function f() { X::go(); }",
        },
        "A.go",
        "A.php A.go call, B.php f call",
    ),
}


def described(references):
    return [
        f"{r.path} {r.symbol} {r.how}{'?' * (not r.certain)}"
        for r in references
        if r.how != "import"
    ]


@pytest.mark.parametrize("case", CASES)
def test_users_of_a_symbol(project_of, case):
    files, name, expected = CASES[case]
    assert described(users(project_of(files), next(iter(files)), name)) == expected.split(", ")


def test_users_of_a_symbol_that_is_gone(project_of):
    project = project_of({"a.py": "", "b.py": "from a import find\ndef f(): find()"})
    assert [(r.line, r.how) for r in users(project, "a.py", "find")] == [(1, "import"), (2, "call")]


def test_cycles_of_imports_and_of_bases_end(project_of):
    project = project_of(
        {
            "a.py": "from b import *\nclass A(B):\n def f(self): self.g(); missing()",
            "b.py": "from a import *\nclass B(A):\n def g(self): self.h()",
        }
    )
    assert described(users(project, "b.py", "B.g")) == ["a.py A.f call"]
