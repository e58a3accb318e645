"""Which architectural layer a file belongs to."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

_CONVENTIONS = {
    "presentation": """ui view views page pages component components screen screens widget widgets
        controller controllers route routes router routers handler handlers endpoint endpoints api
        rest graphql resolver resolvers cli cmd web frontend template templates presentation
        presenter presenters serializer serializers form forms urls""",
    "application": """service services usecase usecases application command commands query queries
        action actions workflow workflows job jobs task tasks worker workers interactor dto dtos""",
    "domain": """domain model models entity entities aggregate aggregates core business policy
        policies""",
    "infrastructure": """infra infrastructure db database repository repositories repo dao store
        storage persistence migration migrations adapter adapters client clients gateway gateways
        cache queue driver drivers sql orm terraform k8s helm deploy""",
    "cross-cutting": """util utils helper helpers common shared middleware middlewares log logger
        logging config settings auth security errors exceptions metrics telemetry tracing i18n
        interceptor interceptors guard guards""",
}
LAYERS = tuple(_CONVENTIONS)
_LAYER_OF = {word: layer for layer, words in _CONVENTIONS.items() for word in words.split()}
_BY_SUFFIX = dict.fromkeys(("tsx", "jsx", "vue", "svelte", "html", "css", "scss"), "presentation")
_BY_SUFFIX |= dict.fromkeys(("sql", "prisma"), "infrastructure")
_FILLER = """src lib libs app apps pkg internal packages crates modules features main java com org
    index init mod impl include types test tests spec"""
_ALSO_FEATURES = {"auth", "security", "logging", "cache", "metrics", "i18n", "cli"}
_SCAFFOLDING = {*_FILLER.split(), *_LAYER_OF} - _ALSO_FEATURES
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")


def layer_of(path: str, role: str, overrides: Mapping[str, Sequence[str]]) -> str | None:
    """The longest matching pattern in `overrides` decides; otherwise convention does."""
    matches = [
        (len(pattern), layer)
        for layer, patterns in overrides.items()
        for pattern in patterns
        if _matches(path, pattern)
    ]
    if matches:
        return max(matches)[1]
    if role == "ci":
        return "infrastructure"
    return _by_convention(path) if role == "code" else None


def _matches(path: str, pattern: str) -> bool:
    glob = pattern.removeprefix("./").strip("/")
    forms = {glob, glob.replace("**/", "")}
    return any(fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*") for form in forms)


@lru_cache(maxsize=65536)
def _by_convention(path: str) -> str | None:
    *folders, name = path.split("/")
    stem, _, suffix = name.rpartition(".")
    # A folder named for a layer outranks `UserService` in it, which outranks looser hints.
    outright = [folder for folder in map(str.lower, reversed(folders)) if folder in LAYERS]
    for word in (*outright, *_WORD.findall(stem)[-1:], *reversed(folders)):
        if layer := _LAYER_OF.get(word.lower()):
            return layer
    return _BY_SUFFIX.get(suffix)


def features_of(paths: Sequence[str]) -> list[str]:
    """Areas of the product: for each path, the nearest name that is no layer or scaffolding."""
    found: dict[str, int] = {}
    for path in paths:
        if area := _area(path):
            found[area] = found.get(area, 0) + 1
    return sorted(found, key=lambda area: -found[area])[:10]


@lru_cache(maxsize=65536)
def _area(path: str) -> str:
    *folders, name = path.split("/")
    for part in (*reversed(folders[1:]), name.rpartition(".")[0], *folders[:1]):
        words = [word.lower() for word in _WORD.findall(part)]
        if kept := [word for word in words if word not in _SCAFFOLDING]:
            return " ".join(kept)
    return ""
