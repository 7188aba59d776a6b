"""Times Eyeground through the command and the API, and beside any other program.

It needs the dev extra, Chromium, and a system with the `resource` module.
"""

import argparse
import functools
import importlib
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import psutil

import eyeground
from eyeground.batch.pool import ONE_THREAD
from eyeground.batch.work import FileJob, process_file
from eyeground.pipeline.selection import Selection
from eyeground.readers.discovery import single_input

COMMAND = [sys.executable, "-m", "eyeground"]
STAGES = {
    "read": ["batch.work.read_input", "batch.work.content_hash"],
    "field, kind and quality": [
        *(f"tasks.triage.{name}" for name in ("find_field", "second_field", "judge_field", "judge_scan")),
        "tasks.landmarks.judge_close_up",
    ],
    "landmarks": ["tasks.landmarks.find_landmarks", "tasks.landmarks.convergence"],
    "disc and cup": ["tasks.disc.segment_disc"],
    "glaucoma": ["tasks.glaucoma.glaucoma_evidence"],
    "retina": ["tasks.retina.read_retina", "tasks.retina.judge_close_up"],
    "vessel mask": ["inference.vessels.predict_vessels"],
    "vessel graph and measurements": ["measure.vessel_map.trace_vessels", "tasks.vessels.measure_vessels"],
    "OCT": ["tasks.subject.find_retina", "tasks.oct.read_slice"],
    "thickness": ["tasks.thickness.find_boundaries"],
    "masks and packing": ["batch.work.masks_of", "batch.work.pack"],
}


def run(*command):
    """Wall seconds, CPU seconds of all its processes, and the peak megabytes of the first and of its workers."""
    before, started, peaks = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), [0, 0]
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                for each in (process, *process.children()):
                    peaks[each is not process] = max(peaks[each is not process], each.memory_info().rss / 1e6)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} ended with {process.returncode}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, sum(after[:2]) - sum(before[:2]), *peaks


def analyze(inputs, scratch, *options):
    return run(
        *COMMAND, "analyze", inputs, "--out", tempfile.mkdtemp(dir=scratch), *(options or ("--workers", 1))
    )


def copies(paths, count, scratch, distinct=True):
    """Files of one content are analysed once, so `distinct` ones end in their number."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for index in range(count):
        path = paths[index % len(paths)]
        copy = folder / f"{index:05}{path.suffix}"
        if distinct:
            copy.write_bytes(path.read_bytes() + str(index).encode())
        else:
            copy.symlink_to(path.resolve())
    return folder


def stages(inputs, scratch, arguments):
    """CPU milliseconds an input, in a warm process."""
    spent = Counter()

    def timed(stage, function):
        @functools.wraps(function)
        def call(*values, **options):
            started = time.process_time()
            try:
                return function(*values, **options)
            finally:
                spent[stage] += time.process_time() - started

        return call

    for stage, names in STAGES.items():
        for module_name, _, name in (each.rpartition(".") for each in names):
            module = importlib.import_module(f"eyeground.{module_name}")
            setattr(module, name, timed(stage, getattr(module, name)))
    for title, paths in inputs.items():
        sources = map(single_input, paths * -(-3 // len(paths)))
        jobs = [FileJob(source, Selection.of(None, None), None, stamp=source.stamp()) for source in sources]
        process_file(jobs[0])
        spent.clear()
        for job in jobs:
            timed("a worker's whole job", process_file)(job)
        found = dict(spent)
        for job in jobs:
            timed("API", lambda path: eyeground.analyze(path).row)(job.source.path)
        print(
            f"{title}: "
            + ", ".join(
                f"{name} {1000 * seconds / len(jobs):.0f}"
                for name, seconds in (found | {"API": spent["API"]}).items()
            )
        )


def command(inputs, scratch, arguments):
    """From the command's start to its end."""
    print(f"--help: {min(run(*COMMAND, '--help')[0] for _ in range(3)):.2f} s")
    for title, paths in inputs.items():
        seconds, _, _, memory = analyze(paths[0], scratch)
        print(f"one of {title}: {seconds:.2f} s, worker {memory:.0f} MB")


def scaling(inputs, scratch, arguments):
    """More workers, and more files."""
    folder = copies(inputs["camera_originals"], 120, scratch)
    one, two = (analyze(folder, scratch, "--workers", workers)[0] for workers in (1, 2))
    print(f"120 originals: {one:.1f} s with one worker, {two:.1f} s with two, {one / two:.2f} times")
    for count in (arguments.files // 10, arguments.files):
        seconds, _, parent, worker = analyze(
            copies(inputs["a B-scan"], count, scratch), scratch, "--workers", 2
        )
        print(f"{count} B-scans: {seconds:.1f} s, {parent:.0f} MB and {worker:.0f} MB a worker")


def peers(inputs, scratch, arguments):
    """CPU seconds a photograph on one core. Start-up is taken off, by also running on a single photograph."""
    paths, count = inputs["camera_originals"], arguments.photographs
    single, whole = copies(paths, 1, scratch), copies(paths, count + 1, scratch)

    def marginal(template):
        words = shlex.split(template)
        times = [
            run(*(word.format(inputs=folder, out=tempfile.mkdtemp(dir=scratch)) for word in words))[1]
            for folder in (single, single, whole)
        ]
        return (times[2] - times[1]) / count

    own = shlex.join(COMMAND) + " analyze {inputs} --out {out} --workers 1"
    before = marginal(own)
    theirs = {name: marginal(template) for name, template in (peer.split("=", 1) for peer in arguments.peer)}
    # A shared machine's speed drifts.
    after = marginal(own)
    print(f"Eyeground, everything: {before:.3f} s before the peers, {after:.3f} s after")
    for name, seconds in theirs.items():
        print(f"{name}: {seconds:.2f} s, {2 * seconds / (before + after):.1f} times Eyeground's whole job")


def time_page(out):
    from playwright.sync_api import sync_playwright

    server = subprocess.Popen([*COMMAND, "review", out, "--no-browser"], stdout=subprocess.PIPE, text=True)
    try:
        address = server.stdout.readline().split()[-1]
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            tab.add_init_script(NOTE_FIRST_PICTURE)
            tab.goto(address)
            opened = tab.wait_for_function("() => window.opened").json_value()
            steps = [tab.evaluate(UNTIL_CHANGED, ["j", "#file"]) for _ in range(12)]
            grades = [tab.evaluate(UNTIL_CHANGED, ["e", "#about"]) for _ in range(4)]
    finally:
        server.kill()
    print(f"open {opened:.0f} ms; next {np.median(steps):.0f} ms; a correction {np.median(grades):.0f} ms")


# The page notes the moment itself, since Playwright polls ever more slowly.
NOTE_FIRST_PICTURE = """new MutationObserver(() => {
  if (document.querySelector("#pictures image")) window.opened ??= performance.now();
}).observe(document, { childList: true, subtree: true })"""
UNTIL_CHANGED = """async ([key, selector]) => {
  await new Promise((done) => setTimeout(done, 600));
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const watched = document.querySelector(selector);
  await new Promise((done) => new MutationObserver(done).observe(watched, { childList: true }));
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def main():
    parts = {part.__name__: part for part in (stages, command, scaling, peers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with camera_originals, kermany and oct_formats")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    parser.add_argument("--files", type=int, default=3000, help="the size of the long run")
    parser.add_argument("--photographs", type=int, default=60, help="how many each peer gets")
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME=COMMAND", help="with {inputs} and {out}"
    )
    arguments = parser.parse_intermixed_args()
    os.environ |= ONE_THREAD
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        originals = sorted((arguments.data / "camera_originals").iterdir())
        large = Path(scratch, "large.jpg")
        cv2.imwrite(
            large, cv2.resize(cv2.imread(arguments.data / "camera_originals/idrid_001.jpg"), (6000, 4000))
        )
        inputs = {
            "512 px": sorted((arguments.data / "refuge/images").iterdir())[:5],
            "camera_originals": originals,
            "24 megapixels": [large],
            "a B-scan": sorted((arguments.data / "kermany/images").iterdir())[::25],
            "a 49-slice volume": [arguments.data / "oct_formats/heyex_xml_amd"],
        }
        for name in arguments.parts or parts:
            print(f"\n{name}: {parts[name].__doc__}", flush=True)
            parts[name](inputs, scratch, arguments)


if __name__ == "__main__":
    main()
