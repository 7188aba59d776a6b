"""Nothing in a result folder is lost or mixed up: not by renaming, reusing, upgrading or damage."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import highdicom
import numpy as np
import pytest
from helpers import act, cli, read_rows, results, save, shown, stored_findings, write_rows
from pictures import b_scan, dicom, photograph, save_dicom

from eyeground import WrongCall
from eyeground.batch import run as batch
from eyeground.batch import work
from eyeground.batch.export import export_folder
from eyeground.batch.folder import bring_to_format
from eyeground.batch.own_files import OwnFiles
from eyeground.core.errors import DamagedStore
from eyeground.models.model import SHIPPED, Model
from eyeground.pipeline.selection import Selection
from eyeground.readers.discovery import single_input
from eyeground.store.database import STORE_FORMAT
from eyeground.store.store import Store
from eyeground.tasks import records

STORED = Path(__file__).parent / "stored"
QUICK = ("--tasks", "disc,glaucoma", "--workers", 1)


def analyse(inputs, out, *options, expect=0):
    return cli("analyze", inputs, "--out", out, *options, expect=expect)


def again(clinic, *options, inputs="in"):
    return analyse(clinic / inputs, clinic / "out", *options, expect=1)


def sign_as_glaucoma(out, file):
    act(out, file, {"grade": "glaucoma", "note": "notch"})
    act(out, file, action="sign")


def verdict(out, file):
    row = results(out)[file]
    return row["grade"], row["note"], row["signed_by"], row["refer"]


SIGNED = ("glaucoma", "notch", "grader 1", "true")


def test_grades_follow_a_picture_through_its_names(clinic):
    out, first, second = clinic / "out", clinic / "in/left.jpg", clinic / "in/renamed.jpg"
    sign_as_glaucoma(out, "left.jpg")
    first.rename(second)
    assert "Analysed now: 0" in again(clinic)
    assert (verdict(out, "renamed.jpg"), results(out)["renamed.jpg"]["patient"]) == (SIGNED, "P1")
    second.rename(first)
    again(clinic)
    again(clinic, "--refer-above", 0.9)
    assert verdict(out, "left.jpg") == SIGNED

    (clinic / "in/sub").mkdir()
    first.rename(clinic / "in/sub/left.jpg")
    analyse(clinic / "in/sub", out)
    assert "Analysed now: 0" in again(clinic)
    assert verdict(out, "sub/left.jpg") == SIGNED
    assert sorted(path.relative_to(out).as_posix() for path in out.glob("masks/**/left*")) == [
        "masks/sub/left.jpg.disc.png",
        "masks/sub/left.jpg.vessels.png",
    ]


@pytest.mark.parametrize("tuesday", ["tue", "mon"], ids=["another folder", "the same card"])
def test_a_namesake_gets_nothing_and_costs_nothing(tmp_path, tuesday):
    out, name = tmp_path / "out", "IMG_0001.jpg"
    monday = save(tmp_path / "mon" / name, photograph(400)).read_bytes()
    analyse(
        tmp_path / "mon",
        out,
        *QUICK,
        "--metadata",
        write_rows(tmp_path / "t.csv", [{"file": name, "patient": "A"}]),
    )
    sign_as_glaucoma(out, name)
    row, mask = results(out)[name], (out / f"masks/{name}.disc.png").read_bytes()

    save(tmp_path / tuesday / name, photograph(400) // 25)
    assert "no earlier table was about: 1" in analyse(tmp_path / tuesday, out, *QUICK)
    case = shown(out, name)
    assert (case["history"], case["row"].get("patient"), "notch" in json.dumps(case)) == ([], None, False)
    assert not (out / f"masks/{name}.disc.png").exists()

    (tmp_path / "mon" / name).write_bytes(monday)
    assert "Analysed now: 0" in analyse(tmp_path / "mon", out, *QUICK)
    assert (results(out)[name], (out / f"masks/{name}.disc.png").read_bytes()) == (row, mask)


def test_a_note_on_one_empty_file_stays_on_it(clinic):
    (clinic / "in/other.png").touch()
    again(clinic)
    act(clinic / "out", "empty.png", {"note": "ask again"})
    assert [results(clinic / "out")[name]["note"] for name in ("empty.png", "other.png")] == ["ask again", ""]


def test_a_folder_remembers_its_settings_until_told_to_forget(clinic):
    out = clinic / "out"
    again(clinic, "--refer-above", 0)
    before = [(out / name).read_bytes() for name in ("results.csv", "people.csv")]
    (clinic / "meta.csv").unlink()
    said = again(clinic)
    assert "meta.csv" in said and "--refer-above 0.0" in said and "--forget" in said
    assert [(out / name).read_bytes() for name in ("results.csv", "people.csv")] == before

    again(clinic, "--forget", "refer-above")
    assert (results(out)["left.jpg"]["refer"], results(out)["left.jpg"]["patient"]) == ("false", "P1")
    assert "Remembered" not in again(clinic, "--forget", "all")
    assert (results(out)["left.jpg"]["patient"], (out / "people.csv").exists()) == ("", False)
    assert "--forget takes" in analyse(clinic / "in", out, "--forget", "patients", expect=2)


def test_fewer_tasks_take_nothing_away(clinic):
    before = {path: path.read_bytes() for path in (clinic / "out/results.csv", *clinic.glob("out/masks/*"))}
    assert "Analysed now: 0" in again(clinic, "--tasks", "oct")
    assert {path: path.read_bytes() for path in before} == before


def test_a_task_or_a_model_runs_only_what_depends_on_it(tmp_path):
    inputs, out = save(tmp_path / "in/a.jpg", photograph(400)).parent, tmp_path / "out"

    def redone(*options):
        before = stored_findings(out)
        analyse(inputs, out, *options)
        return {task for task, *_ in stored_findings(out) - before}

    analyse(inputs, out, "--tasks", "disc")
    assert redone("--tasks", "glaucoma,retina") == {"glaucoma", "retina"}
    assert redone("--tasks", "disc", "--model", "glaucoma=transfer-mmd") == {"glaucoma"}
    assert redone("--tasks", "disc", "--model", "disc=wnet-mcon") == {"disc", "glaucoma"}
    run = json.loads((out / "run.json").read_text())
    assert (run["version"], run["inputs"], run["settings"]["tasks"]) == (
        batch.__version__,
        [str(inputs)],
        ["disc"],
    )
    assert run["models"]["glaucoma"]["name"] == "shipped:transfer-mmd"
    assert run["models"]["glaucoma"]["sha256"] == Model("transfer-mmd").card.sha256


def test_a_folder_with_a_shipped_models_name_is_the_users(tmp_path):
    save(tmp_path / "in/a.jpg", photograph(400))
    shutil.copytree(SHIPPED / "wnet-mcon", tmp_path / "disc")
    for given, name in (("disc", "wnet-mcon"), ("shipped:disc", "disc")):
        cli("analyze", "in", "--out", "out", "--tasks", "disc", "--model", f"disc={given}", cwd=tmp_path)
        assert (
            json.loads((tmp_path / "out/run.json").read_text())["models"]["disc"]["sha256"]
            == Model(name).card.sha256
        )
    twice = ("--model", "disc=disc", "--model", "disc=weak-disc")
    assert "given twice" in cli("analyze", "in", "--out", "out", *twice, cwd=tmp_path, expect=2)
    assert "is not changed" in cli(
        "evaluate", "in", "--model", "disc=weak-disc", "--write-cards", cwd=tmp_path, expect=2
    )


def test_dicom_objects_follow_the_row(tmp_path):
    source, out = save_dicom(tmp_path / "in/IM1", dicom(photograph(400))), tmp_path / "out"

    def reported():
        (group,) = highdicom.sr.srread(out / "dicom/IM1.sr.dcm").content.get_image_measurement_groups()
        values = {each.name.value: each.value for each in group.get_measurements()}
        return values | {each.name.value: each.value.meaning for each in group.get_qualitative_evaluations()}

    analyse(source.parent, out, *QUICK, "--dicom")
    assert reported()["refer"] == "No"
    table = write_rows(tmp_path / "t.csv", [{"file": "IM1", "um_per_px": 25}])
    assert "Analysed now: 0" in analyse(source.parent, out, *QUICK, "--refer-above", 0, "--metadata", table)
    assert (reported()["refer"], reported()["um_per_px"]) == ("Yes", 25)

    disc = np.array(shown(out, "IM1")["disc"])
    act(out, "IM1", {"cup": (disc.mean(axis=0) + 0.7 * (disc - disc.mean(axis=0))).tolist()})
    assert reported()["131257"] == pytest.approx(0.7, abs=0.002)
    segments = highdicom.seg.segread(out / "dicom/IM1.seg.dcm").pixel_array
    assert segments[1].sum() / segments[0].sum() == pytest.approx(0.49, abs=0.02)
    source.unlink()
    act(out, "IM1", action="undo")
    assert not list(out.glob("dicom/*"))


def test_a_mask_path_that_is_too_long_costs_only_that_mask(tmp_path):
    room = os.pathconf(tmp_path, "PC_PATH_MAX") - len(str(tmp_path)) - 20
    deep = "/".join(["d" * 199] * (room // 200) + ["e" * max(room % 200, 1)])
    for name in (f"{deep}/a.jpg", "b.jpg"):
        save(tmp_path / "in" / name, photograph(300 + len(name) % 2))
    analyse(tmp_path / "in", tmp_path / "a result folder", *QUICK)
    plain, long = results(tmp_path / "a result folder").values()
    assert (long["status"], "could not be written" in long["reason"], bool(long["vcdr"])) == (
        "ok",
        True,
        True,
    )
    assert "written" not in plain["reason"] and (tmp_path / "a result folder/masks/b.jpg.disc.png").exists()


def zero(path, start, count=200):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(count))


@pytest.mark.parametrize("place", [b"JFIF", b'"vessel_density"', b'"signed off"', b"SQLite format", "page"])
def test_damage_is_mended_and_graders_work_rescued(clinic, place):
    out = clinic / "out"
    sign_as_glaucoma(out, "left.jpg")
    table, history, data = (
        results(out),
        shown(out, "left.jpg")["history"],
        (out / "results.sqlite").read_bytes(),
    )
    if place == "page":
        zero(out / "results.sqlite", data.index(b'"signed off"') // 8192 * 8192, 8192)
    # Pages that were freed hold old copies.
    for start in [] if place == "page" else [at for at in range(len(data)) if data.startswith(place, at)]:
        zero(out / "results.sqlite", start)
    assert "The store was damaged" in again(clinic, "--metadata", clinic / "meta.csv")
    assert (results(out), shown(out, "left.jpg")["history"]) == (table, history)
    assert "damaged" not in again(clinic)


def test_the_page_names_damage_plainly(clinic):
    data = (clinic / "out/results.sqlite").read_bytes()
    for start in (at for at in range(len(data)) if data.startswith(b"JFIF", at)):
        zero(clinic / "out/results.sqlite", start)
    with pytest.raises(DamagedStore, match="Run eyeground analyze"):
        shown(clinic / "out", "left.jpg")


def test_a_fault_reaches_the_log_without_the_patient(tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("Secretname")

    source = save(tmp_path / "in/Secretname.png", b_scan())
    monkeypatch.setattr(work, "masks_of", fail)
    monkeypatch.setattr(batch, "run_jobs", lambda function, jobs, *_: ((job, function(job)) for job in jobs))
    assert batch.run_analysis(batch.Run([source], tmp_path / "out")).statuses == {"error": 1}
    log = (tmp_path / "out/eyeground.log").read_text()
    assert "ValueError" in log and "work.py" in log and "Secret" not in log and str(tmp_path) not in log
    monkeypatch.undo()
    assert batch.run_analysis(batch.Run([source], tmp_path / "out")).statuses == {"ok": 1}


def test_an_error_is_retried_by_its_type(tmp_path):
    (tmp_path / "damaged.png").write_text("the file can't be opened")
    sources = [single_input(tmp_path / name) for name in ("damaged.png", "gone.png")]
    jobs = [work.FileJob(source, Selection.of(None, None), None, stamp=source.stamp()) for source in sources]
    assert [bool(work.process_file(job).analysis.made_by.rules) for job in jobs] == [True, False]


def open_stored(version, folder):
    shutil.copy(STORED / f"format-{version}.sqlite", folder / "results.sqlite")


def assert_whole(folder):
    bring_to_format(folder)
    with closing(Store(folder)) as store:
        export_folder(store, OwnFiles(store))
        eye, volume = (
            store.result(store.cases.get(store.listing.id_of(name))) for name in ("sample.jpg", "volume.tif")
        )
    history = shown(folder, "sample.jpg")["history"]
    assert [step["action"] for step in history] == ["changed disc and cup and note", "signed off"]
    row = results(folder)["sample.jpg"]
    assert (row["vcdr"], row["note"], row["patient"], row["signed_by"]) == ("0.5", "kept", "P1", "grader 1")
    assert (eye.vcdr, eye.vessel_mask.shape, eye.overlay().shape) == (0.5, (600, 600), (576, 576, 3))
    assert eye.vessel_density == pytest.approx(float(row["vessel_density"]), rel=1e-3)
    assert volume.oct.slice_probabilities.shape == (2, 3)
    assert len(read_rows(folder / "oct_slices.csv")) == 2


@pytest.mark.parametrize("version", range(1, STORE_FORMAT + 1))
def test_a_stored_result_folder_opens_whole(tmp_path, version):
    open_stored(version, tmp_path)
    assert_whole(tmp_path)
    assert [act(tmp_path, "sample.jpg", action="undo")["row"].get("note") for _ in range(2)] == ["kept", None]


def test_format_1_keeps_every_value_of_its_table(tmp_path):
    open_stored(1, tmp_path)
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as old:
        rows = [json.loads(text) for (text,) in old.execute("SELECT model FROM rows")]
    bring_to_format(tmp_path)
    for row in rows:
        assert row.items() <= shown(tmp_path, row["file"])["model_row"].items()


def test_format_1_joins_the_work_on_copies_of_a_picture(tmp_path):
    open_stored(1, tmp_path)
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as old, old:
        old.execute(
            "INSERT INTO revisions SELECT 3, 'b.jpg', content, ?, 'graded', NULL, time, 0 FROM revisions LIMIT 1",
            ('{"grade": "glaucoma"}',),
        )
    bring_to_format(tmp_path)
    row = shown(tmp_path, "sample.jpg")["row"]
    assert (row["grade"], row["note"], row["vcdr"], row["refer_for"]) == ("glaucoma", "kept", 0.5, "glaucoma")


@pytest.mark.parametrize("step", ["Analyses.save", "Listing.put", "Grading.copy_to_journal"])
def test_an_upgrade_that_is_killed_loses_nothing(tmp_path, step):
    open_stored(1, tmp_path)
    code = (
        "import os, pathlib, sys; from eyeground.store.store import *; from eyeground.batch.folder import *;"
        f"{step} = lambda *_: os._exit(9); bring_to_format(pathlib.Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 9
    assert_whole(tmp_path)


def test_what_a_newer_release_stored_is_refused_untouched(tmp_path):
    Store(tmp_path, create=True).close()
    with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {STORE_FORMAT + 1}")
    before = (tmp_path / "results.sqlite").read_bytes()
    with pytest.raises(WrongCall, match="newer Eyeground"):
        Store(tmp_path, create=True)
    assert (tmp_path / "results.sqlite").read_bytes() == before


def test_graders_work_is_committed_in_full(clinic):
    with closing(Store(clinic / "out")) as store:
        assert store._db.one("PRAGMA synchronous") == 2


@pytest.mark.parametrize("seed", range(8))
def test_curves_and_levels_come_back_exactly(seed):
    rng = np.random.default_rng(seed)
    curve = (rng.integers(-3000, 3000, (rng.integers(1, 300), 2)).cumsum(axis=0) / 64).astype(np.float32)
    for values, order in ((curve, 2), (curve[:, 0], 1)):
        assert np.array_equal(records.curve_from(records.curve_record(values, 1 / 64, order)), values)
    levels = rng.choice(rng.integers(0, 256, seed + 1), rng.integers(1, 90, 2)).astype(np.uint8)
    assert np.array_equal(records.levels_from(records.levels_record(levels)), levels)
