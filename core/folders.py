"""Output folders: written whole or not at all, and only over an earlier run of the same command.

A hidden manifest names that command, and holds the hash of each file that it wrote. A new folder
is filled under another name and then renamed. An existing one is changed out of sight, and its old
files are first set aside, so that a failed or killed run can be undone.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from hilotrack.core.atomic import (
    flush,
    hidden_sibling,
    hidden_siblings,
    out_of_sight,
    remove_duplicates,
)
from hilotrack.core.errors import InputError, RunError
from hilotrack.core.inputs import not_as_input
from hilotrack.core.stopping import unwinding_on_sigterm

MANIFEST = ".hilotrack.json"
_BATCH_LOCK = ".hilotrack-batch.lock"
_LOCK, _INCOMING, _OUTGOING = ".hilotrack.lock", ".hilotrack-new", ".hilotrack-old"


@not_as_input()
def write_folder(
    folder: Path,
    files: Mapping[str, bytes],
    command: str,
    *,
    about: Mapping[str, Any] | None = None,
    inputs: Iterable[Path] = (),
    precious: Iterable[str] = (),
    tidy: bool = True,
) -> None:
    """Make `files` the output of `command` in `folder`, beside whatever the user keeps there.

    `about` goes into the manifest. An earlier output is not replaced if one of its files is among
    `inputs`, or is named in `precious`. To `tidy` up after killed runs takes a listing of the
    parent, so whoever writes many folders side by side calls `remove_scraps` once instead.
    """
    files, manifest = _with_manifest(files, command, about or {})
    hashes = manifest["files"]
    with _explained(folder), unwinding_on_sigterm():
        _check_path(folder)
        real = Path(os.path.realpath(folder))
        if real.exists() or not _create({real: files}):
            with _locked(real):
                if not (old := _ours(real)).items() <= hashes.items():
                    _check_unneeded(folder, old, inputs, precious)
                _check_owner(folder, old, command, hashes)
                if old != hashes or _manifest(real) != manifest:
                    _replace(real, files, [*old, MANIFEST])
        for scrap in hidden_siblings(real, "scrap") if tidy else ():
            shutil.rmtree(scrap, ignore_errors=True)


@not_as_input()
def create_folders(
    folders: Mapping[Path, tuple[Mapping[str, bytes], Mapping[str, Any]]], command: str
) -> list[Path]:
    """Write many new folders with one wait for the disk, and return those that were written.

    Each has its files, and what its manifest says about them. After a failure none is returned:
    `write_folder` then says why, and leaves those that are whole as they are.
    """
    new = {
        folder: _with_manifest(files, command, about)[0]
        for folder, (files, about) in folders.items()
        if not os.path.lexists(folder)
    }
    with suppress(OSError), unwinding_on_sigterm():
        return _create(new)
    return []


def _with_manifest(
    files: Mapping[str, bytes], command: str, about: Mapping[str, Any]
) -> tuple[dict[str, bytes], dict[str, Any]]:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = {"command": command, **about, "files": hashes}
    return {**files, MANIFEST: json.dumps(manifest).encode()}, manifest


@contextmanager
def one_batch_at_a_time(folder: Path) -> Iterator[None]:
    """Create a folder, and wait until no other run that reads and adds to it is at work."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / _BATCH_LOCK).acquire()
    with lock:
        yield


def remove_scraps(parent: Path) -> None:
    """Clear away what killed runs left while they wrote any of the folders in `parent`."""
    for scrap in parent.glob(".hilotrack-scrap-*"):
        shutil.rmtree(scrap, ignore_errors=True)


@not_as_input()
def intact_files(folder: Path) -> dict[str, bytes]:
    """Give the content of the files that are still as we wrote them."""
    return {name: (folder / name).read_bytes() for name in sorted(_ours(folder))}


def is_intact(folder: Path, name: str) -> bool:
    """Tell whether a file is still as we wrote it."""
    made = _manifest(folder)["files"].get(name)
    return made is not None and _hash(folder / name) == made


@not_as_input()
def check_folder(
    folder: Path, command: str, names: Iterable[str] = (), inputs: Iterable[Path] = ()
) -> None:
    """Refuse, before the work is done, a folder in which `command` could not write `names`.

    It is taken to write again whatever it wrote last time.
    """
    with _explained(folder):
        _check_path(folder)
        if folder.exists():
            with _locked(folder.resolve()) if (folder / _LOCK).exists() else nullcontext():
                _check_unneeded(folder, old := _ours(folder), inputs, ())
                _check_owner(folder, old, command, [*names, *_manifest(folder)["files"]])


def read_manifest(folder: Path) -> dict[str, Any]:
    """Give the manifest of a folder that we wrote, or an empty one for any other."""
    if (folder / _OUTGOING).exists():
        with _locked(folder.resolve()):  # waits for a writer, or undoes a killed one
            pass
    return _manifest(folder)


def command_of(summary: Mapping[str, Any]) -> str:
    """Name the command that gives a result, from its summary."""
    if summary["kind"] == "forecast":
        return f"forecast {summary['settings']['quantity']}"
    others = {
        "interval-forecast": "forecast interval",
        "rebalance-accounts": "rebalance --accounts",
        "statement": "book statement",
    }
    return others.get(summary["kind"], str(summary["kind"]))


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {**manifest, "files": dict(manifest["files"])}
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError):
        return {"files": {}}


def _writer(folder: Path) -> str | None:
    """Name the command that wrote a folder. The manifests of version 0.1 do not state it."""
    manifest = _manifest(folder)
    if "command" in manifest or "tickers" in manifest:
        return str(manifest.get("command", "fetch"))
    try:
        return command_of(json.loads((folder / "summary.json").read_bytes()))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _ours(folder: Path) -> dict[str, str]:
    """Give the hashes of the files that are still as we wrote them."""
    made = _manifest(folder)["files"]
    paths = (path for path in folder.iterdir() if path.name in made and not path.is_symlink())
    return {path.name: made[path.name] for path in paths if _hash(path) == made[path.name]}


@not_as_input()
def _hash(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _check_path(folder: Path) -> None:
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so the results cannot go in {folder}.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only, so the results cannot go in {folder}.")


def _check_owner(folder: Path, ours: Collection[str], command: str, names: Iterable[str]) -> None:
    """Refuse to replace what another command wrote, or the user."""
    if ours and (writer := _writer(folder)) != command:
        raise InputError(
            f"{folder} holds the output of {f'`{writer}`' if writer else 'an earlier run'}, which "
            f"`{command}` will not replace. Choose another --out."
        )
    for name in names:
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} was not written by hilotrack, or was edited since, and will "
                "not be replaced. Move it, or choose another --out."
            )


def _check_unneeded(
    folder: Path, old: Collection[str], inputs: Iterable[Path], precious: Iterable[str]
) -> None:
    """Refuse to replace an input, or a record that must stay."""
    named = {os.path.realpath(path) for path in inputs}
    for path in (folder / name for name in old):
        if os.path.realpath(path) in named:
            raise InputError(f"{path} is an input of this run. Choose another --out.")
    for name in precious:
        if name in old:
            raise InputError(
                f"{folder / name} is from an earlier run and will not be replaced. "
                "Choose another --out, such as one named for the date."
            )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"Could not write {folder}: {error.strerror}. It is unchanged.") from error


def _fill(folders: Mapping[Path, Mapping[str, bytes]]) -> None:
    written = []
    for folder, files in folders.items():
        folder.mkdir(parents=True)
        for name, content in files.items():
            written.append(path := folder / name)
            path.write_bytes(content)
    flush(written)


def _create(folders: Mapping[Path, Mapping[str, bytes]]) -> list[Path]:
    """Create each folder in one step. Return all but those to which another run got first."""
    staged = {folder: hidden_sibling(folder, "scrap") for folder in folders}
    try:
        _fill({staged[folder]: files for folder, files in folders.items()})
        return [folder for folder in folders if _moved(staged[folder], folder)]
    except OSError:
        # A run that got there first may have cleared away our staging as a scrap.
        if not all(map(Path.exists, folders)):
            raise
        return []
    finally:
        for staging in filter(Path.exists, staged.values()):
            shutil.rmtree(staging, ignore_errors=True)


def _moved(staging: Path, folder: Path) -> bool:
    try:
        staging.rename(folder)
    except OSError:
        if not folder.exists():
            raise
        return False
    return True


def _replace(folder: Path, files: Mapping[str, bytes], old: list[str]) -> None:
    _fill({folder / _INCOMING: files})
    with out_of_sight(folder) as hidden:
        try:
            (hidden / _OUTGOING).mkdir()
            for name in old:
                if (hidden / name).exists():
                    (hidden / name).rename(hidden / _OUTGOING / name)
            for name in files:  # the manifest is last: its arrival completes the change
                (hidden / _INCOMING / name).rename(hidden / name)
        finally:
            _tidy(hidden)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with FileLock(folder / _LOCK):
        for spare in hidden_siblings(folder, "spare"):
            _tidy(spare)
            for name in [*_ours(spare), MANIFEST, _LOCK]:
                (spare / name).unlink(missing_ok=True)
            remove_duplicates(spare)
        _tidy(folder)
        try:
            yield
        finally:
            _tidy(folder)


def _tidy(folder: Path) -> None:
    """Undo a replacement that did not complete, and clear away its working folders."""
    incoming, outgoing = folder / _INCOMING, folder / _OUTGOING
    if outgoing.exists() and (incoming / MANIFEST).exists():
        for name, digest in _manifest(incoming)["files"].items():
            if not (incoming / name).exists() and _hash(folder / name) == digest:
                (folder / name).rename(incoming / name)
        for path in outgoing.iterdir():
            if not os.path.lexists(folder / path.name):  # else the user has put a file there since
                path.rename(folder / path.name)
    shutil.rmtree(outgoing, ignore_errors=True)
    shutil.rmtree(incoming, ignore_errors=True)
