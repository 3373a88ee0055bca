"""The cache of machine code.

Numba's own keys a function on its one file, fails where nothing is writable, and shares an index
between processes. Here each variant is one checksummed file, keyed on every kernel source.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from ..files import written_whole

_KERNELS = Path(__file__).parent
# Read at import: an upgrade under a running process must not file old code under the new key.
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_KERNELS.rglob("*.py")))).hexdigest()


@cache
def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "fastem"]
    return [_KERNELS / "__pycache__", Path(user_cache_dir("fastem"))]


class KernelCache(NullCache):
    """Stands in for a dispatcher's cache."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        settings = numba.config.OPT, numba.config.BOUNDSCHECK
        key = repr((_SOURCES, str(signature), codegen.magic_tuple(), versions, settings))
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that loaded code needs; refreshing the whole context takes far longer
        for folder in _folders():
            with suppress(OSError):
                content = (folder / self._file_name(signature, context.codegen())).read_bytes()
                if hashlib.sha256(content[32:]).digest() == content[:32]:
                    return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = dumps(result._reduce())
        for folder in _folders():
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                with written_whole(folder / self._file_name(signature, result.codegen)) as draft:
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                return
