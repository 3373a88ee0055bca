"""The cache of machine code.

Numba's own keys a function on its one file, fails where nothing is writable, and shares an index
between processes. Here each variant is one checksummed file, keyed on every kernel source.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba

from .files import written_whole
from .numba_internals import NullCache, dump_compiled, load_compiled, target_of, user_cache_dir

_PACKAGE = Path(__file__).parents[1]
COMPILED_FOLDERS = "core", "runtime", "routines", "backends"  # all that compiled code can be made from
# Read at import: an upgrade under a running process must not file old code under the new key.
_FILES = sorted(path for name in COMPILED_FOLDERS for path in (_PACKAGE / name).rglob("*.py") if path.is_file())
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()
_SETTINGS = "OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"

unsaved: set[str] = set()  # the kernels that this process compiled, but could write nowhere


@cache
def _folders() -> list[Path]:
    if not _FILES:  # a zipped or frozen install has no sources to tell its versions apart by
        return []
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "fastem"]
    personal = Path(user_cache_dir("fastem"))  # without a home, this starts with a literal "~"
    return [_PACKAGE / "__pycache__"] + [personal] * personal.is_absolute()


def _checksum(file_name: str, payload: bytes) -> bytes:
    return hashlib.sha256(file_name.encode() + payload).digest()


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self._full_name = function.__name__, (function.__module__, function.__qualname__)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        key = repr((_SOURCES, self._full_name, str(signature), target_of(codegen), versions, settings))
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if _checksum(name, content[32:]) == content[:32]:
                    return load_compiled(context, content[32:])
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name, payload = self._file_name(signature, result.codegen), dump_compiled(result)
        for folder in _folders():
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                with written_whole(folder / name) as draft:
                    draft.write_bytes(_checksum(name, payload) + payload)
                return
        unsaved.add(self.name)
