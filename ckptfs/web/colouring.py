"""Syntax colours. As a program, it turns JSON [name, text, ...] into each text's `spans`."""

import json
import signal
import sys

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

_LONGEST_LIFE = 30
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


def spans(lexer: Lexer, text: str) -> list[list[tuple[int, int, str]]]:
    """For each line, (start, end, class) in UTF-16 units, as JavaScript counts."""
    lines: list[list[tuple[int, int, str]]] = [[]]
    column = 0
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        name = next((_CLASSES[kind] for kind in reversed(token.split()) if kind in _CLASSES), "")
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
                column = 0
            start, column = column, column + len(piece.encode("utf-16-le")) // 2
            if name and piece:
                lines[-1].append((start, column, name))
    return lines


def main() -> None:
    signal.alarm(_LONGEST_LIFE)  # Even if the server is gone.
    name, *texts = json.load(sys.stdin)
    try:
        lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        print(json.dumps([[] for _ in texts]))
    else:
        print(json.dumps([spans(lexer, text) for text in texts], separators=(",", ":")))


if __name__ == "__main__":
    main()
