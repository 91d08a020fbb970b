import hashlib
import pickle
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from attrilens.core.progress import CallbackProgress, Notes
from attrilens.errors import InputError
from attrilens.images.embed import embed
from attrilens.images.picture import Picture

SCRIPT = """
import os, pickle, sys
from attrilens.core.progress import CallbackProgress
from attrilens.images.embed import embed
pictures, backbone = pickle.load(open(sys.argv[1], "rb"))
def progress(stage, done, total):
    if not total:
        print(stage)
    {each_step}
{first}
assert not any(embed(pictures, backbone, progress=CallbackProgress(progress)).problems)
"""


class Counter:
    """A mapper that sends each task through pickle, as a cluster does, and counts the crops."""

    def __init__(self):
        self.crops = 0

    def __call__(self, function, tasks):
        for task in tasks:
            assert all(isinstance(data, bytes) for data, *_ in task)
            self.crops += sum(len(boxes) for _, boxes in task)
            sent, task = pickle.loads(pickle.dumps((function, task)))
            yield sent(task)


def flat(folder, levels):
    """Pictures of one grey level each, which `pixels` turns into rows of that level."""
    for level in levels:
        Image.new("L", (12, 9), level).save(folder / f"{level}.png")
    return [Picture(folder / f"{level}.png") for level in levels]


def launch(folder, pictures, backbone, first="", each_step=""):
    if not (job := folder / "job").exists():
        job.write_bytes(pickle.dumps((pictures, backbone)))
    script = SCRIPT.format(first=first, each_step=each_step)
    return subprocess.Popen([sys.executable, "-c", script, job], stdout=subprocess.PIPE, text=True)


def crops_embedded(pictures, backbone):
    """Embed `flat` pictures, check every row, and count those that the cache lacked."""
    features = embed(pictures, backbone, mapper=(counter := Counter())).features
    assert ([int(picture.source.stem) for picture in pictures] == features.T).all()
    return counter.crops


def test_failures_are_named_and_shift_no_row(tmp_path, pixels):
    a, b, c = flat(tmp_path, [10, 20, 30])
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(a.source.read_bytes()[:45])
    bad = [Picture(tmp_path / name) for name in ("gone.png", "empty.png", "cut.png", "")]
    pictures = [a, *bad, b, Picture(b.source, (50, 50, 60, 60)), Picture(c.source.read_bytes()), a]
    result = embed(pictures, pixels)
    nan = np.nan
    assert result.features.dtype == np.float32
    np.testing.assert_array_equal(result.features[:, 5], [10, nan, nan, nan, nan, 20, nan, 30, 10])
    causes = [problem and problem.split(":")[0] for problem in result.problems]
    assert causes[:7] == [None, "missing", "empty file", "damaged", "not a file", None, "empty box"]
    assert result.problems[1] == f"missing: {tmp_path / 'gone.png'}"
    assert result.digests[:2] == [hashlib.sha256(a.source.read_bytes()).hexdigest(), ""]


def test_mostly_missing_stops_before_any_work(tmp_path, pixels):
    pictures = flat(tmp_path, [1]) + [Picture(tmp_path / "wrong" / f"{i}.png") for i in range(2)]
    with pytest.raises(InputError, match=r"2 of the 3 image files are missing.*wrong.0\.png"):
        embed(pictures, pixels, mapper=(counter := Counter()))
    assert counter.crops == 0


def test_no_pictures(pixels):
    assert embed([], pixels).features.shape == (0, 192)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 100)), max_size=120), st.booleans())
def test_a_row_is_what_its_picture_gives_alone(scene, saved, pixels, choices, cache):
    files = [saved(scene(seed), "JPEG") for seed in range(3)] + [b"text"]
    pictures = [Picture(files[file], (left, 0, 96, 64)) for file, left in choices]
    steps = [(0, len(pictures))]
    result = embed(pictures, pixels, cache=cache, progress=lambda _, *step: steps.append(step))
    for row, picture in list(enumerate(pictures))[::5]:
        alone = embed([picture], pixels, cache=False)
        np.testing.assert_array_equal(result.features[row], alone.features[0])
        assert result.problems[row] == alone.problems[0]
    assert steps == sorted(steps)
    assert steps[-1] == (len(pictures), len(pictures))


def test_the_cache_goes_by_content_and_box(tmp_path, pixels, empty_cache):
    pictures = flat(tmp_path, range(50))
    assert crops_embedded(pictures, pixels) == 50
    assert crops_embedded(pictures, pixels) == 0
    (tmp_path / "moved").mkdir()
    assert crops_embedded(flat(tmp_path / "moved", [3, 4]), pixels) == 0
    assert crops_embedded([Picture(pictures[0].source, (0, 0, 5, 5))], pixels) == 1
    Image.new("L", (12, 9), 200).save(pictures[0].source)
    assert (embed(pictures[:1], pixels).features == 200).all()


def test_without_the_cache_nothing_is_written(tmp_path, pixels, empty_cache):
    embed(flat(tmp_path, [1, 2]), pixels, cache=False)
    assert not empty_cache.exists()


def test_files_are_read_only_a_little_ahead(tmp_path, pixels, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    pictures = flat(tmp_path, range(250))

    def remove_the_last(stage, done, total):
        if done:
            pictures[-1].source.unlink(missing_ok=True)

    assert embed(pictures, pixels, cache=False, progress=remove_the_last).problems[-1]


def test_a_killed_run_resumes(tmp_path, pixels, empty_cache):
    pictures = flat(tmp_path, range(200))
    process = launch(tmp_path, pictures, pixels, each_step="done >= 100 and os._exit(9)")
    process.communicate()
    assert process.returncode == 9
    assert 0 < crops_embedded(pictures, pixels) <= 100


def test_processes_and_threads_share_the_cache(tmp_path, pixels, empty_cache):
    pictures = flat(tmp_path, range(250))
    processes = [launch(tmp_path, pictures, pixels) for _ in range(2)]
    with ThreadPoolExecutor(20) as pool:
        assert len(list(pool.map(lambda p: crops_embedded([p], pixels), pictures[:60]))) == 60
    assert [(p.communicate()[0], p.returncode) for p in processes] == [("", 0)] * 2
    assert crops_embedded(pictures, pixels) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_costs_only_the_new_rows(tmp_path, pixels, empty_cache):
    pictures = flat(tmp_path, range(200))
    crops_embedded(pictures[:20], pixels)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))"
    process = launch(tmp_path, pictures, pixels, first=limit)
    assert process.communicate()[0].count("not being cached") == 1
    assert process.returncode == 0
    assert 0 < crops_embedded(pictures, pixels) <= 180


def test_a_ruined_cache_is_named_and_made_anew(tmp_path, pixels, empty_cache):
    pictures, notes = flat(tmp_path, [7]), []
    embed(pictures, pixels)
    (database,) = empty_cache.glob("features/*")
    database.write_bytes(b"ruined" * 1000)
    result = embed(
        pictures,
        pixels,
        progress=CallbackProgress(lambda text, _, total: total or notes.append(text)),
    )
    assert (result.features == 7).all()
    assert [str(database) in note for note in notes] == [True]
    assert [crops_embedded(pictures, pixels) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    "damage",
    [
        "vector = CAST(substr(vector, 1, 11) || x'7f' || substr(vector, 13) AS BLOB)",
        "vector = substr(vector, 5)",
        "vector = 'text'",
        "seal = x'00'",
        "seal = NULL",
    ],
)
def test_a_damaged_row_is_computed_again(tmp_path, pixels, empty_cache, damage):
    pictures = flat(tmp_path, [7, 9])
    crops_embedded(pictures, pixels)
    with closing(sqlite3.connect(next(empty_cache.glob("features/*")))) as database, database:
        database.execute(f"UPDATE features SET {damage} WHERE rowid = 1")
    assert [crops_embedded(pictures, pixels) for _ in range(2)] == [1, 0]


def test_a_cache_of_another_layout_is_made_anew(tmp_path, pixels, empty_cache):
    (picture,) = flat(tmp_path, [7])
    (empty_cache / "features").mkdir(parents=True)
    row = hashlib.sha256(picture.source.read_bytes()).hexdigest(), np.full(192, 5, "<f4").tobytes()
    with closing(sqlite3.connect(empty_cache / f"features/{pixels.key}.sqlite")) as old, old:
        old.execute("CREATE TABLE features (picture TEXT PRIMARY KEY, vector BLOB)")
        old.execute("INSERT INTO features VALUES (?, ?)", row)
    assert [crops_embedded([picture], pixels) for _ in range(3)] == [1, 1, 0]


def test_a_locked_cache_is_waited_for_once(tmp_path, pixels, empty_cache, monkeypatch):
    pictures, queries, connect = flat(tmp_path, range(20)), [], sqlite3.connect
    embed(pictures[:1], pixels)

    def traced(*arguments, timeout):
        database = connect(*arguments, timeout=0.01)
        database.set_authorizer(lambda action, *_: queries.append(action) or sqlite3.SQLITE_OK)
        return database

    with closing(connect(next(empty_cache.glob("features/*")))) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(sqlite3, "connect", traced)
        assert not any(embed(pictures, pixels, progress=(notes := Notes())).problems)
    assert ["Another program holds it" in note for note in notes.texts] == [True]
    assert queries.count(sqlite3.SQLITE_SELECT) <= 1
