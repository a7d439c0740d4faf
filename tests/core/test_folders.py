import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilotrack import InputError, RunError
from hilotrack.core import atomic
from hilotrack.core.folders import create_folders, intact_files, read_manifest, write_folder
from hilotrack.core.text import as_text, column_kinds, csv_bytes, from_text, read_saved_csv

OLD, NEW = {"a.csv": b"old a", "b.csv": b"old b"}, {"a.csv": b"new a", "c.csv": b"new c"}
MINE = {"notes.txt": b"mine", "drafts/a.csv": b"also mine"}


def content(folder):
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if name[0] != "."}


def add(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def test_our_files_are_replaced_and_the_users_are_kept(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD, "run")
    add(tmp_path, MINE)
    (tmp_path / "link").symlink_to("nowhere")
    monkeypatch.chdir(tmp_path)
    write_folder(Path(), NEW, "run")
    assert content(Path()) == content(tmp_path) == NEW | MINE
    assert (tmp_path / "link").readlink() == Path("nowhere")


@pytest.mark.parametrize("case", ["foreign", "edited", "input", "precious"])
def test_files_that_are_not_ours_to_replace(tmp_path, case):
    if case != "foreign":
        write_folder(tmp_path, OLD, "run")
    if case in ("foreign", "edited"):
        (tmp_path / "a.csv").write_bytes(b"mine")
    before = content(tmp_path)
    guards = {"input": {"inputs": [tmp_path / "a.csv"]}, "precious": {"precious": ["a.csv"]}}
    with pytest.raises(InputError, match=r"a\.csv"):
        write_folder(tmp_path, NEW, "run", **guards.get(case, {}))
    assert content(tmp_path) == before


def test_a_folder_that_was_emptied_is_free_for_another_command(tmp_path):
    write_folder(tmp_path, {"b.csv": b"b"}, "one")
    with pytest.raises(InputError, match="holds the output of `one`"):
        write_folder(tmp_path, NEW, "other")
    (tmp_path / "b.csv").unlink()
    write_folder(tmp_path, NEW, "other")
    assert content(tmp_path) == NEW


# Writes into the folders 0, 1, ..., each in a process that signals itself one step later than the
# last, until one is left to finish. A step is any call that changes the disk.
KILLER = f"""
import itertools, os, shutil, sys
from pathlib import Path
from hilotrack.core import atomic
from hilotrack.core.folders import write_folder

number, exchanges = map(int, sys.argv[1:])
exchange = atomic._exchange

def announced(*folders):
    sys.audit("os.rename")
    if not exchanges:
        raise OSError
    exchange(*folders)

def count(event, _):
    changes = ("open", "os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.link")
    if event in changes and next(steps) == step:
        os.kill(os.getpid(), number)

atomic._exchange = announced
for step in itertools.count():
    if os.path.exists("template"):
        shutil.copytree("template", f"{{step}}/out")
    if not os.fork():
        steps = itertools.count()
        sys.addaudithook(count)
        try:
            write_folder(Path(f"{{step}}/out"), {NEW}, "run")
        except SystemExit as stop:
            os._exit(stop.code)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize(
    ("old", "stop", "exchanges"),
    [
        (OLD, "SIGKILL", True),
        (OLD, "SIGTERM", True),
        ({}, "SIGKILL", True),
        (None, "SIGKILL", True),
        (OLD, "SIGTERM", False),
        (OLD, "SIGKILL", False),
    ],
)
def test_a_kill_at_any_step_leaves_a_whole_folder(tmp_path, old, stop, exchanges):
    mine = {} if old is None else MINE
    if old:
        write_folder(tmp_path / "template", old, "run")
    add(tmp_path / "template", mine)
    arguments = [str(signal.Signals[stop].value), str(int(exchanges))]
    subprocess.run([sys.executable, "-c", KILLER, *arguments], cwd=tmp_path, check=True)
    seen = []
    for parent in tmp_path.glob("[0-9]*"):
        folder = parent / "out"
        if stop == "SIGKILL" and not exchanges:  # only hilotrack can make this one whole
            assert content(folder).items() >= mine.items()
            read_manifest(folder)
        seen.append(content(folder))
        assert seen[-1] in ((old or {}) | mine, NEW | mine)
        assert read_manifest(folder)["files"].keys() == seen[-1].keys() - mine.keys()
        write_folder(folder, later := {"d.csv": b"later"}, "run")
        assert content(folder) == later | mine
        assert [path.name for path in parent.iterdir()] == ["out"]
    assert (old or {}) | mine in seen and NEW | mine in seen


def test_what_the_user_saves_meanwhile_is_kept(tmp_path):
    add(folder := tmp_path / "out", MINE)
    with atomic.out_of_sight(folder) as hidden:
        add(hidden, NEW)
        add(folder, {"drafts/more/b.txt": b"added", "saving": b"saved again"})
        (folder / "saving").replace(folder / "notes.txt")
    meanwhile = {"drafts/more/b.txt": b"added", "notes.txt": b"saved again"}
    assert content(folder) == NEW | MINE | meanwhile


@pytest.mark.parametrize("existing", [False, True])
def test_a_full_disk_leaves_nothing_half_written(tmp_path, monkeypatch, existing):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if existing:
        write_folder(tmp_path / "out", OLD, "run")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RunError, match="No space"):
        write_folder(tmp_path / "out", NEW, "run")
    left = {path.name: path.read_bytes() for path in tmp_path.rglob("*.csv")}
    assert left == (OLD if existing else {})


def test_runs_at_once_do_not_mix(tmp_path):
    def write(number):
        write_folder(tmp_path / "out", {f"{name}.csv": bytes([number]) for name in "abcdef"}, "run")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(12)))
    written = content(tmp_path / "out")
    assert len(written) == 6 and len(set(written.values())) == 1


@given(st.text("'=+-@\t a1", max_size=5))
def test_text_is_never_a_formula_and_reads_back(cell):
    assert not as_text(cell).startswith(tuple("=+-@\t"))
    assert from_text(as_text(cell)) == cell


def test_tables_read_back_exactly(tmp_path):
    table = pd.DataFrame(
        {
            "=ticker": ["=1+1", "NA", "000001", 'a,"b"', ""],
            "value": [-0.1, 1 / 3, float("nan"), 1e-300, 2.0],
            "count": range(5),
            "date": pd.to_datetime(["2020-01-02", None, *["2021-03-04"] * 3]).as_unit("us"),
        }
    )
    (tmp_path / "t.csv").write_bytes(csv_bytes(table))
    back = read_saved_csv(tmp_path / "t.csv", column_kinds(table))
    pd.testing.assert_frame_equal(back, table, check_exact=True)


def test_many_new_folders_are_written_together_and_an_existing_one_is_left(tmp_path):
    write_folder(tmp_path / "7", OLD, "run")
    folders = {tmp_path / str(number): (NEW, {"number": number}) for number in range(70)}
    assert set(create_folders(folders, "run")) == folders.keys() - {tmp_path / "7"}
    assert intact_files(tmp_path / "7") == OLD and intact_files(tmp_path / "69") == NEW
    assert read_manifest(tmp_path / "69")["number"] == 69
    assert len(list(tmp_path.iterdir())) == 70


def test_folders_that_cannot_reach_the_disk_do_not_appear(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert create_folders({tmp_path / name: (NEW, {}) for name in "ab"}, "run") == []
    assert not list(tmp_path.iterdir())
