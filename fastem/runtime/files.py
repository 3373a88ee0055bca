"""Paths as users write them, and writing a file so that it appears only when it is complete."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def as_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. It may be a `file:` URI."""
    if isinstance(path, str) and path.startswith("file:/"):
        from urllib.request import url2pathname, urlparse  # type: ignore[attr-defined]  # slow to import

        return Path(url2pathname(urlparse(path).path))
    return Path(os.path.expanduser(path))


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside `path`, and rename it to `path` if the block succeeds."""
    target = Path(os.path.realpath(as_path(path)))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():  # renaming would destroy a pipe or a device
        raise FileExistsError(f"Cannot write {os.fspath(path)}: it exists, and is not a regular file.")
    draft = target.with_name(f".{target.name[:32]}.{os.urandom(6).hex()}.partial")  # names end at 255 bytes
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
