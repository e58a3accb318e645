"""Changes to what others rely on: the public API, HTTP routes and database tables."""

import re
from collections.abc import Iterator, Sequence

from ckptfs.semantic.explain.edits import Edit, Side
from ckptfs.semantic.explain.results import BoundaryChange
from ckptfs.semantic.explain.symbols import Definition, Pair

_VERBS = "get|post|put|patch|delete|head|options"
_QUOTED = r"""r?['"`](?P<path>[^'"`\n]*)['"`]"""
_ROOTED = r"""['"`](?P<path>/[^'"`\n]*)['"`]"""
_ROUTES = [
    # Express, Hono, Gin, Echo, Chi, Laravel, ASP.NET: a path, then a handler.
    rf"\b(?P<on>\w+)(?:\.|::|->)(?:Map)?(?P<verb>(?i:{_VERBS}|all|any))\(\s*{_ROOTED}\s*,",
    # FastAPI, Flask, NestJS, Spring, Actix, Rocket and ASP.NET attributes.
    rf"(?:@(?:\w+\.)+|#\[)(?P<verb>{_VERBS}|websocket)\(\s*{_ROOTED}",
    rf"(?:@|\[Http)(?P<verb>{_VERBS.title()})(?:Mapping)?\b(?:\(\s*(?:\w+\s*=\s*)?{_QUOTED})?",
    rf"(?:\.route|@RequestMapping|\bRoute)\(\s*(?:\w+\s*=\s*)?{_ROOTED}(?P<rest>[^\n]*)",
    # net/http, Django, Rails and Sinatra.
    r'\.Handle(?:Func)?\(\s*"(?:(?P<verb>[A-Z]+) )?(?P<path>/[^"\n]*)"',
    rf"^[ \t]*(?:urlpatterns\s*\+?=\s*\[)?(?:re_)?path\(\s*{_QUOTED}\s*,",
    rf"^[ \t]*(?P<verb>{_VERBS}) {_QUOTED}",
]
_ROUTE_PATTERNS = [re.compile(pattern, re.MULTILINE) for pattern in _ROUTES]
_MAY_ROUTE = re.compile(
    r"""['"`]/|\.Handle|Mapping|\[Http|@(?:Get|Post|Put|Patch|Delete)|path\(|, to:"""
)
_CLIENTS = re.compile(r"(?i)axios|client|requests|httpx|session|fetch|^(?:http|ky|got|cache|map)$")
_METHODS = re.compile(rf"""(?i)(?:['"]|Method\.)({_VERBS})\b|\b({_VERBS})\(""")

_NAME = r"""[`"'\[]?(?:\w+[`"\]]?\.[`"\[]?)?(\w+)"""
_DEFINED = re.compile(
    rf"""(?i:\bcreate\ table\s+(?:if\ not\ exists\s+)?){_NAME}[`"'\]]?\s*\(
    |(?:__tablename__|\bdb_table)\s*=\s*['"](\w+)
    |(?:@Table|@Entity|\[Table|\b(?:pg|mysql|sqlite)Table|\bTable)\(\s*(?:name\s*=\s*)?['"](\w+)
    |(?:create_table|createTable|Schema::create|CreateModel)[(\s]+(?:name=)?['":](\w+)
    |^model\ (\w+)\ \{{
    |^class\ (\w+)\((?:models|db)\.Model\)""",
    re.MULTILINE | re.VERBOSE,
)
_ALTERED = re.compile(
    rf"""(?i:\balter\ table\s+(?:if\ exists\s+|only\s+)?){_NAME}
    |(?:(?:add|drop|remove|alter|rename)_column|alterTable|Schema::table)[(\s]+['":](\w+)
    |\bmodel_name=['"](\w+)""",
    re.VERBOSE,
)
_DROPPED = re.compile(
    rf"""(?i:\bdrop\ table\s+(?:if\ exists\s+)?){_NAME}
    |(?:drop_table|dropTable|Schema::drop\w*|DeleteModel)[(\s]+(?:name=)?['":](\w+)""",
    re.VERBOSE,
)
_ROLLBACK = re.compile(
    r"(?i)\b(?:def|function|async) down(?:grade)?\b|exports\.down|-- ?\S* ?down\b"
)
_TABLE_HINTS = (
    b"TABLE ",
    b"table",
    b"Table",
    b"Model",
    b"model",
    b"@Entity",
    b"Schema::",
    b"_column",
)
_END_OF_DEFINITION = re.compile(r"\n(?=[^\s)}\]]|[)}\]])|;[ \t]*\r?\n")


def boundary_changes(edits: Sequence[Edit], pairs: Sequence[Pair]) -> list[BoundaryChange]:
    code = [e for e in edits if e.role == "code" and not e.cosmetic and e.hunks]
    return [*_api(pairs), *_reexports(code), *_route_changes(code), *_table_changes(code)]


def _is_public(found: Definition | None) -> bool:
    return bool(found and found.symbol.exported and found.edit.role == "code" and not found.is_test)


def _api(pairs: Sequence[Pair]) -> Iterator[BoundaryChange]:
    for pair in pairs:
        was, now = _is_public(pair.old), _is_public(pair.new)
        if not (was or now) or not pair.own_change:
            continue
        change = pair.own_change if was and now else "added" if now else "deleted"
        latest = pair.latest
        is_shape = latest.family == "type"
        if change != "modified" or pair.signature_changed or is_shape:
            name = pair.old.symbol.name if was and pair.old else latest.symbol.name
            yield BoundaryChange(kind="api", name=name, change=change, path=latest.side.path)


def _reexports(edits: Sequence[Edit]) -> Iterator[BoundaryChange]:
    """Exported names that the file does not define itself."""
    for edit in edits:
        old, new = edit.old.structure, edit.new.structure
        if old.exports == new.exports or not edit.has_symbols:
            continue
        own = {symbol.name for symbol in (*old.symbols, *new.symbols)}
        for name in sorted((set(old.exports) ^ set(new.exports)) - own):
            change = "added" if name in new.exports else "deleted"
            yield BoundaryChange(kind="api", name=name, change=change, path=edit.path)


def routes(text: str) -> Iterator[str]:
    for pattern in _ROUTE_PATTERNS:
        for found in pattern.finditer(text):
            fields = found.groupdict()
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()
            if line.startswith(("//", "#", "*")) or _CLIENTS.search(fields.get("on") or ""):
                continue
            listed = ["".join(verb) for verb in _METHODS.findall(fields.get("rest") or "")]
            for verb in listed or [fields.get("verb") or "any"]:
                yield f"{verb.upper()} /{(fields['path'] or '').lstrip('/^')}"


def _route_changes(edits: Sequence[Edit]) -> Iterator[BoundaryChange]:
    likely = [edit for edit in edits if _MAY_ROUTE.search("\n".join(edit.added + edit.removed))]
    before = {route: edit.path for edit in likely for route in routes(edit.old.text)}
    after = {route: edit.path for edit in likely for route in routes(edit.new.text)}
    for route, path in (before | after).items():
        if route not in before or route not in after:
            change = "added" if route in after else "deleted"
            yield BoundaryChange(kind="route", name=route, change=change, path=path)


def _name(found: re.Match[str]) -> str:
    return found[found.lastindex or 0]


def _tables(side: Side) -> dict[str, list[str]]:
    """Return each table that a file defines, with the words of its definition."""
    text, tables = side.text, {}
    for found in _DEFINED.finditer(text):
        start = found.end()
        if found[0].startswith("@"):
            start = text.find("{", start)
        end = _END_OF_DEFINITION.search(text, start, start + 20_000)
        tables[_name(found)] = text[start : end.start() if end else start + 20_000].split()
    return tables


def _table_changes(edits: Sequence[Edit]) -> Iterator[BoundaryChange]:
    likely = [e for e in edits if any(h in e.new.data or h in e.old.data for h in _TABLE_HINTS)]
    before = {name: (e.path, words) for e in likely for name, words in _tables(e.old).items()}
    after = {name: (e.path, words) for e in likely for name, words in _tables(e.new).items()}
    changes = {}
    for name, (path, words) in (before | after).items():
        if name not in after or name not in before:
            changes[name] = path, "added" if name in after else "deleted"
        elif before[name][1] != words:
            changes[name] = path, "modified"
    for edit in likely:
        if ".down." not in edit.path:
            forward = _ROLLBACK.split("\n".join(edit.added))[0]
            for pattern, change in ((_DROPPED, "deleted"), (_ALTERED, "modified")):
                for found in pattern.finditer(forward):
                    changes.setdefault(_name(found), (edit.path, change))
    for name, (path, change) in changes.items():
        yield BoundaryChange(kind="table", name=name, change=change, path=path)
