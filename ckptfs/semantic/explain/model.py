"""The fitted intent model: a logistic regression, once for a change and once with its message."""

import math
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ckptfs.semantic.explain.results import IntentKind
from ckptfs.semantic.explain.signals import Signals, token_scale

FILE = Path(__file__).with_name("intent_model.json")
KINDS: tuple[IntentKind, ...] = (
    "feature",
    "fix",
    "refactor",
    "perf",
    "docs",
    "test",
    "maintenance",
)
"""The order of each row of weights. Too few authors label a commit `security` to fit that."""
UNIT = 100
"""Weights are whole numbers: hundredths of a logit."""
RARE_KIND_FAVOUR = 0.5
"""Rare kinds are favoured, because a common one is nearly always a little likelier."""


class Guess(NamedTuple):
    kind: IntentKind
    confidence: float


class Weights(msgspec.Struct):
    bias: list[int]
    prior: list[int]
    weights: dict[str, list[int]]

    def guess(self, signals: Signals, message_keys: Collection[str]) -> Guess:
        keys = (*signals.levels(), *signals.flags, *message_keys)
        rows = filter(None, map(self.weights.get, keys))
        tokens = list(filter(None, map(self.weights.get, signals.tokens)))
        scale = token_scale(len(tokens))
        plain = map(sum, zip(self.bias, *rows, strict=True))
        scaled = map(sum, zip([0] * len(KINDS), *tokens, strict=True))
        logits = [a + scale * b for a, b in zip(plain, scaled, strict=True)]
        best = max(range(len(KINDS)), key=lambda k: logits[k] - RARE_KIND_FAVOUR * self.prior[k])
        if not message_keys and signals.is_pure_refactoring:
            # Many authors call this a chore. The confidence still says how many.
            best = KINDS.index("refactor")
        odds = sum(math.exp((logit - logits[best]) / UNIT) for logit in logits)
        return Guess(KINDS[best], 1 / odds)

    def support(self, key: str, kind: IntentKind) -> float:
        """How much a key speaks for a kind, in logits."""
        row = self.weights.get(key)
        return row[KINDS.index(kind)] / UNIT if row else 0


@cache
def _load() -> dict[str, Weights]:
    return msgspec.json.decode(FILE.read_bytes(), type=dict[str, Weights])


def weights_for(has_message: bool) -> Weights:
    return _load()["message" if has_message else "change"]
