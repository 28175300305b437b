"""Single files outside records/: reading with a limit, writing whole, and locking."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from registry.format.errors import BadInput, CannotRun
from registry.format.saved.documents import MAX_INPUT

LOCK_PATIENCE = 600.0


def read(path: Path, limit: int = MAX_INPUT) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise BadInput(f"{path} is over the limit of {limit >> 20} MiB. Split it.")
    return data


def start_of(path: Path) -> bytes:
    """Nothing, unless it is a plain file."""
    if not path.is_file():
        return b""
    with path.open("rb", buffering=0) as file:
        return file.read(64)


def write(path: Path, data: bytes, *, durable: bool = True, via: Path | None = None) -> None:
    """A reader sees the old file or the new one, which waits beside it or in `via`."""
    if path.exists() and not path.is_file() and not path.is_dir():  # such as /dev/stdout
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (via or path.parent) / f".{secrets.token_hex(8)}.partial"
    try:
        write_new(partial, data, durable=durable)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_new(path: Path, data: bytes, *, mode: int = 0o666, durable: bool = True) -> None:
    """Raises FileExistsError rather than overwrite."""
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    try:
        with file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except BaseException:
        path.unlink()
        raise


@contextmanager
def locked(path: Path, patience: float = LOCK_PATIENCE, busy: str | None = None) -> Iterator[None]:
    """Across threads and processes. The system lets go of it when its holder dies."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(patience, poll_interval=0.01)
    except Timeout as error:
        raise CannotRun(busy or f"Another process has held {path} too long. Try again.") from error
    try:
        yield
    finally:
        lock.release()


def user_folder(kind: str) -> Path | None:
    """The user's "cache", "data" or "state" folder, or None where it cannot be written."""
    import platformdirs

    locate = {
        "cache": platformdirs.user_cache_path,
        "data": platformdirs.user_data_path,
        "state": platformdirs.user_state_path,
    }[kind]
    try:
        folder = locate("kernel-registry")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None
