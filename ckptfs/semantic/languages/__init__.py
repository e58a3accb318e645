"""The languages. Each is a query file and a module that reads and resolves its imports."""

from ckptfs.semantic.languages import c, csharp, go, java, javascript, php, python, ruby, rust
from ckptfs.semantic.languages.language import Language

LANGUAGES = {
    language.name: language
    for language in (
        python.PYTHON,
        javascript.JAVASCRIPT,
        javascript.TYPESCRIPT,
        javascript.TSX,
        rust.RUST,
        go.GO,
        java.JAVA,
        c.C,
        c.CPP,
        csharp.CSHARP,
        ruby.RUBY,
        php.PHP,
    )
}
_BY_EXTENSION = {
    extension: language for language in LANGUAGES.values() for extension in language.extensions
}


def language_of(path: str) -> Language | None:
    _, dot, extension = path.rpartition(".")
    return _BY_EXTENSION.get(extension.lower()) if dot else None
