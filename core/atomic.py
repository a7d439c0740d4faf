"""Changing several files of a folder in what other programs see as one step.

Linux and macOS can exchange two folders atomically. So a stand-in, made of hard links to all that
the folder holds, takes its place while it is changed under a hidden name, and then the two are
exchanged again. The folder keeps its identity: its permissions, and any shell that is inside it.
"""

import ctypes
import errno
import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_ENTRIES = 20_000  # a tree as large as a home folder is not worth linking
_FEW_FILES = 100  # for more, it is quicker to flush the whole file system
_AT_FDCWD, _EXCHANGE = -100, 2


def flush(paths: Sequence[Path]) -> None:
    """Wait until some files of one file system are on the disk."""
    if sys.platform == "linux" and len(paths) > _FEW_FILES:
        with paths[0].open("ab") as file:
            if not ctypes.CDLL(None).syncfs(file.fileno()):
                return
    for path in paths:
        with path.open("ab") as file:
            os.fsync(file.fileno())


def hidden_sibling(folder: Path, purpose: str) -> Path:
    """Give an unused name beside a folder."""
    return folder.with_name(_prefix(folder, purpose) + uuid.uuid4().hex[:12])


def hidden_siblings(folder: Path, purpose: str) -> list[Path]:
    """Find those that killed runs have left."""
    return list(folder.parent.glob(f"{_prefix(folder, purpose)}*"))


def _prefix(folder: Path, purpose: str) -> str:
    return f".hilotrack-{purpose}-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:12]}-"


@contextmanager
def out_of_sight(folder: Path) -> Iterator[Path]:
    """Give the path at which to change a folder. Others see the changes when the block ends.

    Where folders cannot be exchanged, as on Windows, over NFS or at a mount point, that path is
    the folder's own.
    """
    if sys.platform == "win32" or os.path.ismount(folder):
        yield folder
        return
    spare, identity = hidden_sibling(folder, "spare"), folder.stat()
    linked: set[int] = set()

    def is_hidden() -> bool:
        return spare.exists() and os.path.samestat(spare.stat(), identity)

    try:
        with suppress(OSError):
            _link_tree(folder, spare, linked)
            _exchange(folder, spare)
        yield spare if is_hidden() else folder
    finally:
        if is_hidden():
            _exchange(folder, spare)
            _adopt(spare, folder, linked)
        with suppress(OSError):  # the new name says that it holds nothing of value
            shutil.rmtree(spare.rename(hidden_sibling(folder, "scrap")))


def remove_duplicates(spare: Path) -> None:
    """Clear away a spare folder, but for any file that exists nowhere else."""
    for root, _, _ in os.walk(spare, topdown=False):
        with suppress(OSError):
            for path in Path(root).iterdir():
                if (path.is_symlink() or path.is_file()) and path.lstat().st_nlink > 1:
                    path.unlink()
            Path(root).rmdir()


def _link_tree(source: Path, target: Path, linked: set[int]) -> None:
    target.mkdir(mode=0o700)
    for entry in os.scandir(source):
        linked.add(entry.stat(follow_symlinks=False).st_ino)
        if len(linked) > _MOST_ENTRIES:
            raise OSError(errno.E2BIG, "Too many files")
        if entry.is_dir(follow_symlinks=False):
            _link_tree(Path(entry), target / entry.name, linked)
        else:
            os.link(entry, f"{target}/{entry.name}", follow_symlinks=False)
    target.chmod(source.stat().st_mode | 0o700)  # we must be able to remove it


def _adopt(stand_in: Path, folder: Path, linked: set[int]) -> None:
    """Move into the folder whatever another program saved in its stand-in."""
    for entry in list(os.scandir(stand_in)):
        if entry.is_dir(follow_symlinks=False):
            _adopt(Path(entry), folder / entry.name, linked)
        elif entry.is_file() and entry.stat(follow_symlinks=False).st_ino not in linked:
            folder.mkdir(parents=True, exist_ok=True)
            Path(entry).replace(folder / entry.name)


def _exchange(first: Path, second: Path) -> None:
    library = ctypes.CDLL(None, use_errno=True)
    one, other = os.fsencode(first), os.fsencode(second)
    if linux := getattr(library, "renameat2", None):
        failed = linux(_AT_FDCWD, one, _AT_FDCWD, other, _EXCHANGE)
    elif macos := getattr(library, "renamex_np", None):
        failed = macos(one, other, _EXCHANGE)
    else:
        raise OSError(errno.ENOSYS, "Folders cannot be exchanged")
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
