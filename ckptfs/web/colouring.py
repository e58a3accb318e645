"""Syntax colours, from a process of their own: some text keeps a lexer's patterns busy for ever."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound

_CLASSES = {
    Token.Comment.Preproc: "keyword",
    Token.Comment: "comment",
    Token.Keyword.Constant: "constant",
    Token.Keyword.Type: "type",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "constant",
    Token.Name.Function: "function",
    Token.Name.Decorator: "function",
    Token.Name.Class: "type",
    Token.Name.Exception: "type",
    Token.Name.Builtin: "constant",
    Token.Name.Constant: "constant",
    Token.Name.Attribute: "constant",
    Token.Name.Tag: "tag",
    Token.Generic.Heading: "tag",
    Token.Generic.Subheading: "tag",
}


@cache
def _class_of(token: _TokenType) -> str:
    return next((_CLASSES[kind] for kind in reversed(token.split()) if kind in _CLASSES), "")


def spans(lexer: Lexer, text: str) -> list[list[tuple[int, int, str]]]:
    """Return each line's (start, end, class) spans, in UTF-16 units as JavaScript counts."""
    lines: list[list[tuple[int, int, str]]] = [[]]
    column = 0
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        name = _class_of(token)
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
                column = 0
            start, column = column, column + len(piece.encode("utf-16-le", "surrogatepass")) // 2
            if name and piece:
                lines[-1].append((start, column, name))
    return lines


class Colourer:
    """Keeps the colouring process, and replaces it if a text takes too long. Calls take turns."""

    def __init__(self, patience: float = 20.0) -> None:
        self._patience = patience
        self._worker: subprocess.Popen[bytes] | None = None

    def colour(self, name: str, texts: list[str]) -> bytes:
        """Return the `spans` of each text as JSON. A text that cannot be coloured has none."""
        worker = self._worker = self._worker or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server; this ends with its input.
        )
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps([self._patience, name, texts]).encode() + b"\n")
            worker.stdin.flush()
        if answer := worker.stdout.readline():
            return answer
        self.close()
        return json.dumps([[] for _ in texts]).encode()

    def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.communicate()


def _work() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    lexer_for = cache(get_lexer_for_filename)
    for line in sys.stdin:
        patience, name, texts = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, patience)
        try:
            found = [spans(lexer_for(name), text) for text in texts]
        except ClassNotFound:
            found = [[] for _ in texts]
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(found, separators=(",", ":")), flush=True)


if __name__ == "__main__":
    _work()
