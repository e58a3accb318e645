"""What a formatter respells in one language may be an edit in another."""

import pytest

from tests.edits.test_text import Story


def authors(path, old, new):
    return set(Story(f"{old}\n", path.encode()).write(f"{new}\n", "claude").authors())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("f.js", "x = [.5, 1.50, 2., 1E+3, new Map]", "x = [0.5, 1.5, 2.0, 1e3, new Map()];"),
        ("f.js", "var a = 1\n  , b = 2", "var a = 1,\n  b = 2;"),
        ("f.js", "x = (a * -2) + (b * (c ** 2))", "x = a * -2 + b * c ** 2;"),
        ("f.ts", "type T = 'a' | 'b'", 'type T =\n  | "a"\n  | "b";'),
        ("f.css", "a { top: .50em }", "a {\n  top: 0.5em;\n}"),
        ("f.py", "f('a '\n  f'{b}', u'c', br'd', 5.)", 'f(f"a {b}", "c", rb"d", 5.0)'),
        ("f.py", "x = 'say \"' 'it'", "x = 'say \"it'"),
        ("f.py", "class A():\n  '''Text.\n  '''", 'class A:\n    """Text."""'),
    ],
)
def test_respelling_keeps_the_author(path, old, new):
    assert authors(path, old, new) == {"u"}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("f.yml", "python: 3.1", "python: 3.10"),
        ("f.js", "x = '3.1'", "x = '3.10'"),
        ("f.js", "x = 10", "x = 1.0"),
        ("f.js", "x = new a.b", "x = new a().b"),
        ("f.js", "x = a | b", "x = a || b"),
        ("f.py", "x = 5.", "x = 5"),
        ("f.py", "x = (a ** b) ** c", "x = a ** b ** c"),
        ("f.py", "x = (-a) ** b", "x = -a ** b"),
        ("f.py", "x = ['a', 'b']", "x = ['a' 'b']"),
        ("f.py", "x = '{a}'", "x = f'{a}'"),
        ("f.sh", "rm 'a' 'b'", "rm 'ab'"),
    ],
)
def test_another_meaning_is_an_edit(path, old, new):
    assert authors(path, old, new) == {"c"}
