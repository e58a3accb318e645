import pytest

from ckptfs.semantic.explain.layers import layer_of
from ckptfs.semantic.explain.roles import role_of

PRICE = "def price(item):\n    return item.cost * 2 + item.fee\n\n\ndef tax(x):\n    return x\n"
SHOP = {
    "shop/__init__.py": "",
    "shop/pricing.py": PRICE,
    "shop/cart.py": "from shop.pricing import price\n\n\ndef total(x):\n    return price(x)\n",
    "shop/other.py": "def price(x):\n    return x\n\n\ndef use():\n    return price(1)\n",
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_total():\n    total([])\n",
    "tests/test_other.py": "from shop.other import use\n",
}
WITHOUT_PRICE = PRICE[PRICE.index("def tax") :]


def callers(found):
    return {(c.path, c.symbol, c.uses, c.reason) for c in found.impact.callers}


def boundaries(found, kind):
    return [(b.change, b.name) for b in found.impact.boundaries if b.kind == kind]


def test_a_new_login(explained):
    service = "import { findUser } from '../db/users'\nexport class UserService {\n%s}\n"
    method = """  async authenticateUser(name: string, password: string) {
        const user = await findUser(name)
        return bcrypt.compare(password, user.hash)
      }
    """
    route = "import { UserService } from '../services/UserService'\n"
    files = {
        "package.json": '{"dependencies": {}}',
        "src/db/users.ts": "export function findUser(name: string) {}",
        "src/services/UserService.ts": service % "",
        "src/routes/login.ts": route,
        "src/main.ts": "import './routes/login'",
    }
    found = explained(
        files,
        {
            "package.json": '{"dependencies": {"bcrypt": "^5.1.0"}}',
            "src/services/UserService.ts": "import bcrypt from 'bcrypt'\n" + service % method,
            "src/routes/login.ts": route + "app.post('/login', (c) => new UserService())\n",
        },
    )
    (symbol,) = found.symbols
    assert (symbol.name, symbol.calls_added[0]) == ("UserService.authenticateUser", "findUser")
    assert found.intent.kind == "feature"
    assert found.intent.features == ["login", "user"]
    assert found.impact.layers == ["presentation", "application"]
    assert [(d.name, d.source, d.version) for d in found.impact.dependencies] == [
        ("bcrypt", "manifest", "^5.1.0"),
        ("bcrypt", "import", None),
    ]
    assert boundaries(found, "route") == [("added", "POST /login")]
    assert found.impact.dependents == ["src/main.ts"]
    assert found.impact.significance == "medium"


def test_callers_and_tests_of_a_changed_function(explained):
    found = explained(SHOP, {"shop/pricing.py": PRICE.replace("+", "-")})
    assert callers(found) == {("shop/cart.py", "total", "price", "behaviour")}
    assert found.impact.dependents == ["shop/cart.py"]
    assert found.impact.tests == ["tests/test_cart.py"]
    assert found.impact.significance == "low"


def test_a_new_signature_with_a_caller_left_behind(explained):
    found = explained(SHOP, {"shop/pricing.py": PRICE.replace("(item)", "(item, rate)")})
    assert callers(found) == {("shop/cart.py", "total", "price", "signature")}
    assert found.impact.significance == "high"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"shop/pricing.py": WITHOUT_PRICE}, "deleted"),
        ({"shop/pricing.py": None}, "deleted"),
        ({"shop/pricing.py": PRICE.replace("price", "cost_of")}, "renamed"),
        ({"shop/pricing.py": WITHOUT_PRICE, "shop/p.py": PRICE[: -len(WITHOUT_PRICE)]}, "moved"),
        ({"shop/pricing.py": None, "shop/prices.py": PRICE}, "moved"),
    ],
)
def test_a_symbol_that_is_gone_but_still_used_is_critical(explained, changes, reason):
    found = explained(SHOP, changes)
    assert callers(found) == {("shop/cart.py", name, "price", reason) for name in ("", "total")}
    assert found.impact.significance == "critical"
    assert found.impact.tests == ["tests/test_cart.py"]


@pytest.mark.parametrize(
    "changes",
    [
        {
            "shop/pricing.py": PRICE.replace("price", "cost_of"),
            "shop/cart.py": SHOP["shop/cart.py"].replace("price", "cost_of"),
        },
        {
            "shop/pricing.py": "from shop.p import price\n" + WITHOUT_PRICE,
            "shop/p.py": PRICE[: -len(WITHOUT_PRICE)],
        },
        {"shop/pricing.py": "from money import price\n" + WITHOUT_PRICE},
        {
            "shop/pricing.py": WITHOUT_PRICE,
            "shop/cart.py": SHOP["shop/cart.py"].replace("shop.pricing", "money"),
        },
    ],
)
def test_a_finished_rename_move_or_replacement_breaks_nothing(explained, changes):
    found = explained(SHOP, changes)
    assert {reason for *_, reason in callers(found)} <= {"behaviour"}
    assert found.impact.significance != "critical"


def test_a_namesake_from_elsewhere_is_no_leftover_use(explained):
    code = "import ast\nclass Name: pass\ndef read(x):\n    return Name(ast.Name(x))\n"
    found = explained({"a.py": code}, {"a.py": code.replace(" Name", " Label")})
    assert callers(found) == set()


def test_a_new_cycle_is_reported_once(explained):
    files = {"a.py": "import b\n", "b.py": "import c\n", "c.py": "x = 1\n"}
    found = explained(files, {"c.py": "import a\nx = 1\n"})
    assert found.impact.cycles == [["c.py", "a.py", "b.py", "c.py"]]
    assert [(i.path, i.target, i.change) for i in found.impact.imports] == [
        ("c.py", "a.py", "added")
    ]
    assert found.impact.significance == "high"
    assert explained(files | {"c.py": "import a\n"}, {"c.py": "import a, os\n"}).impact.cycles == []


def test_an_import_of_types_makes_no_cycle(explained):
    files = {"a.ts": "import { b } from './b'\nexport type A = 1", "b.ts": "export const b = 1"}
    found = explained(files, {"b.ts": "import type { A } from './a'\nexport const b = 1"})
    assert found.impact.cycles == []


def test_the_standard_library_is_no_dependency(explained):
    after = {
        "a.py": "import json, requests",
        "a.js": "import 'node:fs'",
        "a.go": 'package a\nimport "fmt"',
    }
    assert [d.name for d in explained({}, after).impact.dependencies] == ["requests"]


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("package.json", '\ufeff{"devDependencies": {"@a/b": "1.0"}}', "@a/b"),
        ("composer.json", '{"require": {"a/b": "1.0"}}', "a/b"),
        ("requirements-dev.txt", "# x\r\n-r a.txt\r\nFoo_Bar[x] >= 1.0 ; os_name\r\n", "foo-bar"),
        ("pyproject.toml", '[project]\ndependencies = ["foo>=1.0"]', "foo"),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "3"\nfoo = "1.0"', "foo"),
        ("setup.py", "setup(name='x', install_requires=['foo==1.0'])", "foo"),
        ("setup.cfg", "[options]\ninstall_requires =\n    foo==1.0\nzip_safe = no\n", "foo"),
        ("Cargo.toml", '[dependencies]\nfoo = { version = "1.0" }', "foo"),
        (
            "go.mod",
            "module m\nrequire (\n\texample.org/foo v1.0 // indirect\n)\n",
            "example.org/foo",
        ),
        (
            "pom.xml",
            "<dependency><groupId>g</groupId><artifactId>a</artifactId>"
            "<version>1.0</version></dependency>",
            "g:a",
        ),
        ("build.gradle.kts", 'dependencies {\n  implementation("g:a:1.0")\n}', "g:a"),
        ("Gemfile", "gem 'foo', '~> 1.0'", "foo"),
        ("A.csproj", '<PackageReference Include="Foo" Version="1.0" />', "Foo"),
    ],
)
def test_manifests(explained, path, text, name):
    def declared(before, after):
        found = explained({path: before}, {path: after and after.encode()})
        return [(d.change, d.name) for d in found.impact.dependencies if d.source == "manifest"]

    assert declared(None, text) == [("added", name)]
    assert declared(text, text.replace("1.0", "2.0")) == [("modified", name)]
    assert declared(text, None) == [("deleted", name)]


@pytest.mark.parametrize("broken", ['{"dependencies": {"a"', "[]", '{"dependencies": 3}'])
def test_a_broken_manifest_does_not_seem_to_drop_everything(explained, broken):
    found = explained({"package.json": '{"dependencies": {"a": "1"}}'}, {"package.json": broken})
    assert found.impact.dependencies == []
    assert found.files[0].note == "not a valid manifest"


@pytest.mark.parametrize(
    ("path", "code", "routes"),
    [
        ("a.py", "@app.get('/u/{id}')\ndef u(): pass", ["GET /u/{id}"]),
        ("a.py", "@bp.route('/u', methods=['GET', 'POST'])\ndef u(): pass", ["GET /u", "POST /u"]),
        ("a.py", "@app.post('/u', status_code=201)\ndef u(): pass", ["POST /u"]),
        ("urls.py", "urlpatterns = [\n    path('u/', views.u),\n]", ["ANY /u/"]),
        ("a.js", "router.delete('/u', auth, handler)", ["DELETE /u"]),
        ("a.js", "axios.post('/u', body)\n// app.get('/old', h)\nseen.get('/x')", []),
        ("a.go", 'package a\nfunc f() { mux.HandleFunc("PUT /u", h) }', ["PUT /u"]),
        ("A.java", 'class A { @PostMapping("/u") void u() {} }', ["POST /u"]),
        ("A.java", "class A { @Getter int u; @GetMapping void all() {} }", ["GET /"]),
        ("a.rs", 'fn f() { Router::new().route("/u", get(a).post(b)); }', ["GET /u", "POST /u"]),
    ],
)
def test_routes(explained, path, code, routes):
    assert boundaries(explained({}, {path: code}), "route") == [("added", r) for r in routes]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("schema.sql", 'create table if not exists public."users" (\n  id int,\n  age int\n);\n'),
        ("m.py", "class U(Base):\n    __tablename__ = 'users'\n    age = Column()\n"),
        ("schema.prisma", "model users {\n  age Int\n}\n"),
        ("U.java", '@Table(name = "users")\nclass U {\n  int age;\n}\n'),
    ],
)
def test_tables(explained, path, code):
    assert boundaries(explained({}, {path: code}), "table") == [("added", "users")]
    edited = explained({path: code}, {path: code.replace("age", "born")})
    assert boundaries(edited, "table") == [("modified", "users")]


def test_a_migration_counts_forwards_only(explained):
    code = "def upgrade():\n    op.drop_table('a')\n\ndef downgrade():\n    op.drop_table('b')\n"
    found = explained({}, {"migrations/2.py": code})
    assert boundaries(found, "table") == [("deleted", "a")]
    assert found.impact.significance == "critical"


def test_the_public_api(explained):
    before = (
        "export function a() {}\nexport function b(x) {}\nfunction c() {}\nexport { d } from './d'"
    )
    after = "function a() {}\nexport function b(x, y) {}\nfunction c(z) {}\n"
    found = explained({"i.ts": before}, {"i.ts": after})
    assert boundaries(found, "api") == [("deleted", "a"), ("modified", "b"), ("deleted", "d")]


def test_patterns_are_introduced_and_changed(explained):
    bus = "class Bus:\n    def subscribe(self): pass\n"
    repository = "class UserRepository:\n    def get(self): return 1\n"
    after = {
        "bus.py": bus + "    def notify(self): pass\n",
        "users.py": repository.replace("1", "2"),
        "make.py": "class CarFactory: pass",
    }
    found = explained({"bus.py": bus, "users.py": repository}, after)
    assert {(p.name, p.change, p.symbol) for p in found.impact.patterns} == {
        ("observer", "added", "Bus"),
        ("repository", "modified", "UserRepository"),
        ("factory", "added", "CarFactory"),
    }


@pytest.mark.parametrize(
    ("path", "role", "layer"),
    [
        ("src/Controllers/Cart.cs", "code", "presentation"),
        ("src/users/user.service.ts", "code", "application"),
        ("src/domain/PricingService.java", "code", "domain"),
        ("app/user_repository.py", "code", "infrastructure"),
        ("src/middleware/cors.ts", "code", "cross-cutting"),
        ("src/latest/contest.py", "code", None),
        ("src/history.py", "code", None),
        ("src/services/CartTest.java", "test", None),
        ("pkg/db/db_test.go", "test", None),
        ("docs/api/conf.py", "docs", None),
        ("LICENSE", "docs", None),
        ("src/license.py", "code", None),
        (".github/workflows/ci.yml", "ci", "infrastructure"),
    ],
)
def test_roles_and_layers_by_convention(path, role, layer):
    assert (role_of(path), layer_of(path, role, {})) == (role, layer)


def test_the_most_specific_override_decides_a_layer(explained):
    layers = {"domain": ["src/"], "billing": ["src/api/**/*.py"]}
    found = explained({}, {"src/api/a.py": "a = 1", "src/ui/b.py": "b = 2"}, layers=layers)
    assert found.impact.layers == ["domain", "billing"]
