import pytest

# Each: the files, with the importer first, and what it imports.
CASES = {
    "python src layout": (
        {
            "tests/test_a.py": "import shop.cart\nfrom shop import db, NAME\nimport json, yaml",
            "src/shop/__init__.py": "NAME = 1",
            "src/shop/cart.py": "",
            "src/shop/db/__init__.py": "",
            "src/shop/json.py": "",
        },
        "src/shop/__init__.py src/shop/cart.py src/shop/db/__init__.py",
    ),
    "python relative": (
        {
            "a/b/c.py": "from . import d\nfrom ..e import f\nimport d\nfrom .... import g",
            "a/__init__.py": "",
            "a/b/__init__.py": "",
            "a/b/d.py": "",
            "a/e.py": "",
            "g.py": "",
        },
        "a/b/d.py a/e.py",
    ),
    "python script, namespace package and sibling project": (
        {
            "tools/run.py": "import util\nfrom ns import mod\nimport core.api",
            "tools/util.py": "",
            "ns/mod.py": "",
            "libs/core/pyproject.toml": "",
            "libs/core/src/core/__init__.py": "",
            "libs/core/src/core/api.py": "",
        },
        "libs/core/src/core/api.py ns/mod.py tools/util.py",
    ),
    "typescript relative": (
        {
            "s/a.ts": "import './b.js'; import c from './c'; import '..'; import './d.json'",
            "s/b.ts": "",
            "s/c/index.tsx": "",
            "s/d.json": "{}",
            "index.js": "",
        },
        "index.js s/b.ts s/c/index.tsx s/d.json",
    ),
    "tsconfig paths, inherited, with comments and a BOM": (
        {
            "app/src/a.ts": "import '@/b'; import '@/deep/c'; import 'lib/d'; import 'react'",
            "app/tsconfig.json": '\ufeff{ // ours\r\n"extends": "../base", }',
            "base.json": """{"compilerOptions": {"baseUrl": ".", /* "x" */
                "paths": {"@/*": ["none/*", "app/src/*"], "@/deep/*": ["lib/*"],}}}""",
            "app/src/b.ts": "",
            "lib/c.ts": "",
            "lib/d.ts": "",
        },
        "app/src/b.ts lib/c.ts lib/d.ts",
    ),
    "workspace packages": (
        {
            "p/a/x.js": "require('@s/b'); require('@s/b/extra'); require('#own')",
            "p/a/package.json": '{"imports": {"#own": "./own.js"}}',
            "p/a/own.js": "",
            "p/b/package.json": """{"name": "@s/b",
                "exports": {".": {"import": "./dist/index.js"}, "./*": "./more/*.js"}}""",
            "p/b/src/index.ts": "",
            "p/b/more/extra.js": "",
            "p/broken/package.json": "[",
        },
        "p/a/own.js p/b/more/extra.js p/b/src/index.ts",
    ),
    "go": (
        {
            "m/main.go": 'package main\nimport ("fmt"; "x.io/m/db")\nfunc main() { serve() }',
            "m/go.mod": "module x.io/m\r\n",
            "m/serve.go": "package main\nfunc serve() {}",
            "m/unused.go": "package main\nfunc other() {}",
            "m/db/a.go": "package db",
            "m/db/b.go": "package db",
            "m/db/a_test.go": "package db",
        },
        "m/db/a.go m/db/b.go m/serve.go",
    ),
    "rust": (
        {
            "src/a/b.rs": """
                mod c;
                use crate::db::{self, rows::Row};
                use super::Shared;
                use other_crate::Thing;
                use serde::Serialize;
                fn f() { crate::util::go() }
                mod tests { use super::*; }""",
            "Cargo.toml": "[package]\nname = 'app'",
            "src/lib.rs": "",
            "src/util.rs": "",
            "src/a/mod.rs": "",
            "src/a/b/c.rs": "",
            "src/db.rs": "",
            "src/db/rows.rs": "",
            "o/Cargo.toml": "[package]\nname = 'other-crate'",
            "o/src/lib.rs": "",
        },
        "o/src/lib.rs src/a/b/c.rs src/a/mod.rs src/db.rs src/db/rows.rs src/util.rs",
    ),
    "java": (
        {
            "m/a/A.java": """package a;
                import b.B.Inner; import c.*; import static d.D.go; import java.util.List;
                class A { Near n; C c; e.E e; }""",
            "m/a/Near.java": "package a; class Near {}",
            "m/a/Unused.java": "package a; class Unused {}",
            "m/b/B.java": "package b; class B { class Inner {} }",
            "m/c/C.java": "package c; class C {}",
            "m/c/Near.java": "package c; class Near {}",
            "m/d/D.java": "package d; class D {}",
            "m/e/E.java": "package e; class E {}",
        },
        "m/a/Near.java m/b/B.java m/c/C.java m/d/D.java m/e/E.java",
    ),
    "c": (
        {
            "src/a.c": '#include "a.h"\n#include <lib/b.h>\n#include <time.h>\nint f() { g(); }',
            "src/a.h": "",
            "other/a.h": "",
            "include/lib/b.h": "",
            "compat/time.h": "",
            "src/g.c": "void g() {}",
        },
        "include/lib/b.h src/a.h",
    ),
    "csharp": (
        {
            "A.cs": "using Lib; namespace App.Web { class A { B b; Outer o; Far f; Wide w; } }",
            "B.cs": "namespace Lib; class B {}",
            "Outer.cs": "namespace App; class Outer {}",
            "Far.cs": "namespace Elsewhere; class Far {}",
            "Usings.cs": "global using All;",
            "Wide.cs": "namespace All; class Wide {}",
        },
        "B.cs Outer.cs Wide.cs",
    ),
    "ruby": (
        {
            "app/a.rb": "require 'shop/b'\nrequire_relative 'c'\nmodule Shop\n LineItem.new\nend",
            "lib/shop/b.rb": "",
            "app/c.rb": "",
            "app/models/line_item.rb": "module Shop\n class LineItem; end\nend",
        },
        "app/c.rb app/models/line_item.rb lib/shop/b.rb",
    ),
    "php": (
        {
            "s/A.php": r"""<?php namespace App; use Lib\B as X; require __DIR__ . '/../boot.php';
                class A extends Near { function f() { \Far\C::go(); } }""",
            "l/B.php": "<?php namespace Lib; class B {}",
            "s/Near.php": "<?php namespace App; class Near {}",
            "f/C.php": "<?php namespace Far; class C {}",
            "boot.php": "<?php",
        },
        "boot.php f/C.php l/B.php s/Near.php",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_imports_lead_to_files(project_of, case):
    files, expected = CASES[case]
    project, importer = project_of(files), next(iter(files))
    assert project.imports(importer) == expected.split()
    assert all(importer in project.dependents(path) for path in expected.split())


def test_outside_packages_are_named(project_of):
    files = {
        "a.py": "import yaml.loader",
        "a.ts": "import '@scope/name/deep'; import 'lodash/map'; import './gone'",
        "a.go": 'package a\nimport "x.io/dep/sub"',
        "go.mod": "module m\nrequire (\n\tx.io/dep v1.0.0\n)",
        "src/lib.rs": "use serde::de::Error;",
    }
    project = project_of(files)
    packages = [dependency.package for path in files for dependency in project.dependencies(path)]
    assert packages == ["yaml", "@scope/name", "lodash", "", "x.io/dep", "serde"]
