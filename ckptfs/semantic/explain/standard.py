"""Packages that come with a language, and so are no dependency."""

import re
import sys

_NODE = """node:.*|bun:.*|assert|async_hooks|buffer|child_process|cluster|crypto|dgram|dns|events|fs
    |http[2s]?|module|net|os|path|perf_hooks|process|querystring|readline|stream|string_decoder
    |timers|tls|tty|url|util|v8|vm|worker_threads|zlib"""
_C = r"""sys|arpa|net(inet)?|linux|(std\w+|assert|ctype|dirent|dlfcn|errno|fcntl|float|inttypes
    |limits|locale|math|netdb|poll|pthread|setjmp|signal|strings?|termios|time|unistd|wchar)\.h"""
_CPP = r"""algorithm|array|atomic|c(assert|ctype|errno|limits|math|std\w+|string|time)|chrono
    |deque|exception|filesystem|[fs]stream|functional|future|io\w+|iterator|limits|list|map|memory
    |mutex|numeric|optional|queue|random|ranges|regex|set|span|stack|stdexcept|string(_view)?|thread
    |tuple|type_traits|unordered_\w+|utility|variant|vector"""
_STANDARD = {
    "javascript": _NODE,
    "typescript": _NODE,
    "tsx": _NODE,
    "go": r"[^./]+(/.*)?",
    "rust": "std|core|alloc|proc_macro",
    "java": r"javax?(\..*)?",
    "csharp": r"System(\..*)?",
    "c": _C,
    "cpp": f"{_C}|{_CPP}",
    "ruby": "date|digest|erb|fileutils|json|logger|net|open3|openssl|pathname|set|time|uri|yaml",
}


def is_standard(language: str, package: str) -> bool:
    if language == "python":
        return package in sys.stdlib_module_names
    return bool(re.fullmatch(_STANDARD.get(language, ""), package, re.VERBOSE))
