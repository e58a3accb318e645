"""A change's symbols on one line, such as `+ login, + TokenService, ~ Cart.total`."""

from collections.abc import Sequence

from ckptfs.semantic.explain.symbols import Pair

MAX_NAMES = 4
_SIGNS = {"added": "+", "deleted": "-", "renamed": ">", "moved": ">", "modified": "~"}


def summarise(pairs: Sequence[Pair]) -> str:
    """Product code comes before tests. A class that came or went stands for its members."""
    whole = {(p.latest.side.path, p.latest.symbol.name) for p in pairs if not (p.old and p.new)}
    order = list(_SIGNS)
    items: dict[str, None] = {}
    for pair in sorted(pairs, key=lambda pair: (pair.latest.is_test, order.index(pair.change))):
        name = pair.latest.symbol.name
        if (pair.latest.side.path, name.rpartition(".")[0]) not in whole:
            if pair.old and pair.old.symbol.name != name:
                name = f"{pair.old.symbol.name} as {name}"
            items[f"{_SIGNS[pair.change]} {name}"] = None
    shown = list(items)
    if len(shown) > MAX_NAMES:
        shown[MAX_NAMES - 1 :] = [f"{len(shown) - MAX_NAMES + 1} more"]
    return ", ".join(shown)
