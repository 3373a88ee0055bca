"""Writing a file so that it appears only when it is complete."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside `path`, and rename it to `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():  # renaming would destroy a pipe or a device
        raise FileExistsError(f"Cannot write {os.fspath(path)}: it exists, and is not a regular file.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.partial")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
