"""`eyeground analyze`: one row for every input, whatever happens to the run."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent import futures
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import highdicom
import numpy as np
import psutil
import pydicom
import pytest
from helpers import COMMAND, cli, read_rows, results, save, stored_findings, wait_until
from pictures import IDENTITY, b_scan, dicom, photograph, save_dicom
from PIL import Image

import eyeground
from eyeground.batch import stream
from eyeground.batch.cluster import DaskPool
from eyeground.batch.pool import head_start
from eyeground.batch.run import Run, run_analysis
from eyeground.batch.settings import Settings
from eyeground.core.errors import ClusterLost
from eyeground.models import runtime
from eyeground.models.model import SHIPPED, Model
from eyeground.pipeline.selection import Selection
from eyeground.store.store import Store
from eyeground.tasks.catalogue import OPTIONAL

QUICK = ("--tasks", "disc")


def rerun(clinic, *options, expect=1):
    return cli(
        "analyze",
        clinic / "in",
        "--out",
        clinic / "out",
        "--metadata",
        clinic / "meta.csv",
        *options,
        expect=expect,
    )


def test_a_mixed_folder(clinic):
    out = clinic / "out"
    rows = results(out)
    assert [(name, row["status"], row["kind"], row["eye"]) for name, row in rows.items()] == [
        ("empty.png", "error", "", ""),
        ("left.jpg", "ok", "fundus", "L"),
        ("right.jpg", "ok", "fundus", "R"),
        ("volume.tif", "ok", "oct", ""),
    ]
    assert {name for name, value in rows["empty.png"].items() if value} == {"file", "status", "reason"}
    assert [row["column"] for row in read_rows(out / "columns.csv")] == list(rows["left.jpg"])
    assert [row["slice"] for row in read_rows(out / "oct_slices.csv")] == ["1", "2", "3", "4"]
    assert read_rows(out / "people.csv")[0]["left_vcdr"] == rows["left.jpg"]["vcdr"]
    direct = eyeground.analyze(clinic / "in/left.jpg")
    assert float(rows["left.jpg"]["vcdr"]) == direct.vcdr
    for name, expected in (("disc", direct.disc_mask), ("vessels", direct.vessel_mask)):
        mask = Image.open(out / f"masks/left.jpg.{name}.png")
        assert mask.mode == "P"
        assert np.array_equal(mask, expected)
    assert (out / "report.html").read_text().count("data:image/jpeg") == 6  # With the volume's thickness map.


def test_the_api_streams_the_same_results_in_order(clinic):
    streamed = list(eyeground.analyze_many(clinic / "in", metadata=clinic / "meta.csv", workers=2))
    rows = results(clinic / "out")
    assert [(found.file, found.patient or "", str(found.vcdr or "")) for found in streamed] == [
        (name, row["patient"], row["vcdr"]) for name, row in rows.items()
    ]


def test_only_what_changed_is_redone(clinic):
    before = (clinic / "out/results.csv").read_bytes()
    os.utime(clinic / "in/left.jpg")
    assert "Analysed now: 0" in rerun(clinic)
    assert (clinic / "out/results.csv").read_bytes() == before

    assert "Analysed now: 0" in rerun(clinic, "--refer-above", "0")
    assert results(clinic / "out")["left.jpg"]["refer"] == "true"

    card = json.loads((shutil.copytree(SHIPPED / "oct", clinic / "mine") / "card.json").read_text())
    card["thresholds"]["least_normal"] = 1.1
    (clinic / "mine/card.json").write_text(json.dumps(card))
    assert "Analysed now: 1" in rerun(clinic, "--model", f"oct={clinic / 'mine'}")
    assert results(clinic / "out")["volume.tif"]["oct_diagnosis"] == "uncertain"

    (clinic / "in/left.jpg").write_bytes(b"damaged")
    (clinic / "out/masks/right.jpg.disc.png").unlink()
    assert "Analysed now: 2" in rerun(clinic, "--forget", "model")
    assert sorted(path.name for path in (clinic / "out/masks").iterdir()) == [
        "right.jpg.disc.png",
        "right.jpg.vessels.png",
    ]


def test_files_of_others_are_never_overwritten(clinic):
    (clinic / "out/results.csv").write_text("my own notes")
    assert "results.edited-1.csv" in rerun(clinic)
    assert (clinic / "out/results.edited-1.csv").read_text() == "my own notes"
    (clinic / "results.csv").write_text("mine")
    cli("analyze", clinic / "in", "--out", clinic, expect=2)
    assert (clinic / "results.csv").read_text() == "mine"


def test_awkward_names_and_an_output_inside_the_input(tmp_path):
    names = ["=SUM(1).jpg", "<b>.jpg", "a.jpg", "a.png", "x" * 250 + ".jpg", "眼/é 1.2.jpg"]
    for name in names:
        save(tmp_path / name, photograph(300))
    shutil.copy(tmp_path / "a.jpg", os.fsencode(tmp_path) + b"/m\xfcller.jpg")
    for _ in range(2):
        cli("analyze", tmp_path, "--out", tmp_path / "out", *QUICK)
        assert list(results(tmp_path / "out")) == [
            "<b>.jpg",
            "'=SUM(1).jpg",
            "a.jpg",
            "a.png",
            "m\\xfcller.jpg",
            *names[-2:],
        ]
    assert len(list((tmp_path / "out/masks").rglob("*.png"))) == 7
    assert "<b>.jpg" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "options",
    [("--tasks", "all"), ("--workers", "0"), ("--model", "disc"), ("--metadata", "absent.csv"), ("absent",)],
)
def test_a_wrong_call_exits_with_2_and_writes_nothing(tmp_path, options):
    save(tmp_path / "a.jpg", photograph(300))
    cli("analyze", tmp_path, "--out", tmp_path / "out", *options, expect=2)
    assert not (tmp_path / "out").exists()


def test_no_identity_reaches_our_files_and_dicom_goes_back(tmp_path):
    pixels = cv2.putText(
        np.pad(photograph(), ((0, 0), (0, 20), (0, 0))), "DOE", (4, 30), 0, 1, (255, 255, 255), 3
    )
    source = save_dicom(tmp_path / "in/IM1", dicom(pixels, ImageLaterality="L", PixelSpacing=[0.02, 0.02]))
    (tmp_path / "in/cut.dcm").write_bytes(source.read_bytes()[:5000])
    save_dicom(tmp_path / "in/IM2", dicom(np.stack([b_scan()] * 2), tomogram=True))
    out = tmp_path / "out"
    written = cli("analyze", tmp_path / "in", "--out", out, expect=1).encode()
    written += b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert not any(value[:8].encode() in written for value in IDENTITY.values())
    store = Store(out)
    result = store.result(store.cases.get(store.listing.id_of("IM1")))
    assert result.overlay()[:40, :80].max() < 8

    cli("analyze", tmp_path / "in", "--out", out, "--dicom", expect=1)
    segmentation = highdicom.seg.segread(out / "dicom/IM1.seg.dcm")
    assert np.array_equal(segmentation.pixel_array[1], result.disc_mask == 2)
    assert segmentation.StudyInstanceUID == pydicom.dcmread(source).StudyInstanceUID
    (group,) = highdicom.sr.srread(out / "dicom/IM1.sr.dcm").content.get_image_measurement_groups()
    values = {each.name.value: each.value for each in group.get_measurements()}
    assert (values["131257"], values["um_per_px"]) == (result.vcdr, 20)
    assert (out / "dicom/IM2.sr.dcm").is_file()


def test_the_largest_picture_fits_a_worker_and_a_larger_one_is_not_decoded(tmp_path):
    save(tmp_path / "in/24.jpg", np.pad(photograph(4000), ((0, 0), (1000, 1000), (0, 0))))
    deep = cv2.resize(photograph()[..., ::-1], (8880, 8880), interpolation=cv2.INTER_NEAREST).astype(
        np.uint16
    )
    cv2.imwrite(tmp_path / "in/79.png", np.left_shift(deep, 8, out=deep))
    Image.new("1", (30_000, 30_000)).save(tmp_path / "in/900.png")
    cap = (10**9,) * 2
    cli(
        "analyze",
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--workers",
        1,
        expect=1,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap),
    )
    rows = results(tmp_path / "out")
    assert rows["24.jpg"]["status"] == rows["79.png"]["status"] == "ok"
    assert "above the limit" in rows["900.png"]["reason"]


def test_the_help():
    shown = cli("analyze", "--help")
    assert "--forget" in shown
    assert ",".join(OPTIONAL) in shown


def test_archives_and_documents_are_named(tmp_path):
    for name in ("visit 2.zip", "letter.PDF", "notes.txt"):
        (tmp_path / name).write_bytes(b"x")
    assert "letter.PDF" in cli("analyze", tmp_path, "--out", tmp_path / "out", expect=2)
    save(tmp_path / "a.png", b_scan())
    said = cli("analyze", tmp_path, "--out", tmp_path / "out")
    assert "letter.PDF, visit 2.zip" in said and "notes.txt" not in said
    assert "visit 2.zip" in (tmp_path / "out/report.html").read_text()


def test_names_that_differ_in_case_alone_get_masks_of_their_own(tmp_path):
    for index, name in enumerate(("A.jpg", "a.jpg")):
        save(tmp_path / "in" / name, photograph(300 + index))
    cli("analyze", tmp_path / "in", "--out", tmp_path / "out", *QUICK)
    assert len({path.name.casefold() for path in tmp_path.glob("out/masks/*")}) == 2


def test_a_table_that_excel_holds_open_costs_nothing_else(clinic, monkeypatch):
    def as_on_windows(path, target):
        if target.name == "results.csv":
            raise PermissionError
        return replace(path, target)

    replace, out = Path.replace, clinic / "out"
    (out / "report.html").unlink()
    monkeypatch.setattr(Path, "replace", as_on_windows)
    (complaint,) = run_analysis(Run([clinic / "in"], out, settings=Settings(refer_above=0))).complaints
    assert "results.new.csv" in complaint and (out / "report.html").exists()
    assert results(out, "results.new.csv")["left.jpg"]["refer"] == "true"
    monkeypatch.undo()
    assert not run_analysis(Run([clinic / "in"], out)).complaints
    assert (results(out)["left.jpg"]["refer"], (out / "results.new.csv").exists()) == ("true", False)


def test_a_worker_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(stream, "MOST_SECONDS", 0.5)
    # The first never lets go of Python's lock.
    jobs = [range(10**15), range(4)]
    assert [answer for _, answer in stream.run_jobs(sum, jobs, None, 1, None, in_order=True)] == [None, 6]


def test_a_worker_with_a_head_start_takes_the_first_job_or_is_ended():
    me = psutil.Process()
    before = set(me.children())
    with head_start("wave"):
        pass
    assert set(me.children()) == before
    asks = "'wave' in __import__('sys').modules"
    with head_start("wave"):
        assert list(stream.run_jobs(eval, [asks], None, 1, None)) == [(asks, True)]
    assert list(stream.run_jobs(eval, [asks], None, 1, None)) == [(asks, False)]


def test_a_gpu_that_does_not_start_is_no_silent_cpu(monkeypatch):
    monkeypatch.setattr(runtime, "gpu_provider", lambda: "CUDAExecutionProvider")
    if "CUDAExecutionProvider" in runtime.onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    with pytest.warns(UserWarning), pytest.raises(eyeground.WrongCall, match="could not start"):
        Model("triage", gpu=True).load()


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A folder, and the table of an undisturbed run on it."""
    root = tmp_path_factory.mktemp("many")
    for index in range(36):
        save(root / f"in/{index:02}.jpg", photograph(300 + index))
    cli("analyze", root / "in", "--out", root / "out", *QUICK)
    return root / "in", (root / "out/results.csv").read_bytes()


def started(folder, out, *options):
    """A run that has finished its first few files."""
    command = [*COMMAND, "analyze", folder, "--out", out, *QUICK, *(options or ("--workers", "1"))]
    run = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: len(list(out.glob("masks/*"))) > 3)
    # Masks are written before their rows.
    with closing(Store(out)) as store:
        wait_until(store.listing.count)
    return run


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_run_goes_on_and_ends_the_same(many, tmp_path, stop):
    folder, table = many
    run = started(folder, tmp_path)
    workers = psutil.Process(run.pid).children()
    os.killpg(run.pid, signal.SIGINT) if stop == "ctrl-c" else run.kill()
    assert run.wait() == (130 if stop == "ctrl-c" else -9)
    wait_until(lambda: all(not worker.is_running() or worker.status() == "zombie" for worker in workers))
    assert "Analysed now: 36" not in cli("analyze", folder, "--out", tmp_path, *QUICK)
    assert (tmp_path / "results.csv").read_bytes() == table


def test_a_full_disk_loses_nothing(many, tmp_path):
    folder, table = many
    limit = (700_000,) * 2
    said = cli(
        "analyze",
        folder,
        "--out",
        tmp_path,
        *QUICK,
        expect=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "the same command goes on" in said
    assert "Analysed now: 36" not in cli("analyze", folder, "--out", tmp_path, *QUICK)
    assert (tmp_path / "results.csv").read_bytes() == table


def test_a_dead_worker_costs_one_row_until_the_next_run(many, tmp_path):
    folder, table = many
    run = started(folder, tmp_path)
    psutil.Process(run.pid).children()[0].kill()
    assert run.wait() == 1
    assert [row["reason"][:15] for row in results(tmp_path).values() if row["status"] != "ok"] == [
        "the worker died"
    ]
    assert "Analysed now: 1." in cli("analyze", folder, "--out", tmp_path, *QUICK)
    assert (tmp_path / "results.csv").read_bytes() == table


def test_a_second_run_on_one_folder_is_turned_away(many, tmp_path):
    folder, table = many
    run = started(folder, tmp_path)
    run.send_signal(signal.SIGSTOP)
    assert "another run" in cli("analyze", folder, "--out", tmp_path, *QUICK, expect=2)
    run.send_signal(signal.SIGCONT)
    assert run.wait() == 0
    assert (tmp_path / "results.csv").read_bytes() == table


@contextmanager
def cluster(folder, *environments):
    """Its address, and its processes: the scheduler, and a worker for each environment."""
    dask, contact = Path(sys.executable).with_name("dask"), folder / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    processes = [subprocess.Popen([dask, "scheduler", "--port", "0", *local])]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        worker = [dask, "worker", "--nthreads", "1", "--no-nanny", *local]
        processes += [subprocess.Popen(worker, cwd=folder, env=env) for env in environments]
        yield json.loads(contact.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_dask_cluster_that_loses_a_worker(many, tmp_path):
    folder, table = many
    with cluster(tmp_path, None, None) as (address, processes):
        processes.append(run := started(folder, tmp_path / "out", "--scheduler", address))
        processes[1].kill()
        assert run.wait(120) == 0
    assert (tmp_path / "out/results.csv").read_bytes() == table


def test_an_answer_lost_on_its_way_from_the_scheduler_is_not_waited_for(tmp_path, monkeypatch):
    async def broken(*_):
        raise ConnectionResetError

    monkeypatch.setattr("distributed.Client._gather_remote", broken)
    with (
        cluster(tmp_path, None) as (address, _),
        closing(DaskPool(address, Selection.of(["disc"], None))) as pool,
    ):
        future = pool.submit(abs, -1)
        assert futures.wait([future], 30).done
        with pytest.raises(ClusterLost):
            pool.answer(future)


def test_a_scheduler_that_dies_ends_the_run_plainly(many, tmp_path):
    folder, table = many
    with cluster(tmp_path, None) as (address, processes):
        command = [*COMMAND, "analyze", folder, "--out", tmp_path / "out", *QUICK, "--scheduler", address]
        processes.append(run := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        wait_until(lambda: list(tmp_path.glob("out/masks/*")))
        processes[0].kill()
        said = run.communicate(timeout=120)[1]
    assert (run.returncode, "scheduler stopped answering" in said, "Traceback" in said) == (4, True, False)
    assert "Analysed now: 36" not in cli("analyze", folder, "--out", tmp_path / "out", *QUICK)
    assert (tmp_path / "out/results.csv").read_bytes() == table


@pytest.mark.parametrize("difference", ["version", "card", "no such jobs"])
def test_a_worker_of_another_release_is_refused(many, tmp_path, package, difference):
    source, env = package
    if difference == "version":
        (source / "core/version.py").write_text('__version__ = "9.0"\n')
    elif difference == "card":
        (source / "models/shipped").unlink()
        card = shutil.copytree(SHIPPED, source / "models/shipped") / "disc/card.json"
        card.write_text(card.read_text().replace('"vcdr_interval": 0', '"vcdr_interval": 1'))
    else:
        (source / "pipeline/selection.py").unlink()
    with cluster(tmp_path, env) as (address, _):
        said = cli(
            "analyze",
            many[0],
            "--out",
            tmp_path / "out",
            *QUICK,
            "--scheduler",
            address,
            expect=2,
            timeout=90,
        )
    assert "another version of Eyeground or other models" in said
    assert not stored_findings(tmp_path / "out")
