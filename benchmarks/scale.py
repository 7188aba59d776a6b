"""The store and the command's own process at 50,000 real rows. It needs the dev extra and 10 GB of disk.

The camera originals are analysed once. Workers then answer every file with one of those results under a content
of its own, so that only the command's side is timed.
"""

import argparse
import pickle
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from speed import COMMAND, copies, run, time_page

from eyeground.batch import run as batch
from eyeground.batch.outputs import outputs_key
from eyeground.batch.work import FileJob, process_file
from eyeground.core.layout import STORE_FILE
from eyeground.pipeline.fingerprints import digest
from eyeground.pipeline.selection import Selection
from eyeground.readers.discovery import single_input


@cache
def _outcomes(folder):
    return pickle.loads((folder / "outcomes").read_bytes())


def replay(job):
    name = job.source.name
    outcomes = _outcomes(job.source.path.parents[1])
    real = outcomes[int(Path(name).stem) % len(outcomes)]
    files = {f"masks/{name}.{path.split('.')[-2]}.png": data for path, data in real.files.items()}
    outputs = replace(
        real.outputs, names=list(files), stem=name, key=outputs_key(name, real.analysis.made_by.to_text())
    )
    return replace(
        real, analysis=replace(real.analysis, content=4 * digest(name)), outputs=outputs, files=files
    )


def cloned_results(originals, rows, scratch):
    """The input folder and its result folder."""
    import scale

    sources, selection = map(single_input, originals), Selection.of(None, None)
    outcomes = [process_file(FileJob(source, selection, None, stamp=source.stamp())) for source in sources]
    (scratch / "outcomes").write_bytes(pickle.dumps(outcomes))
    inputs, out, times = copies(originals, rows, scratch, distinct=False), scratch / "results", []
    batch.process_file = scale.replay
    batch.run_analysis(
        batch.Run([inputs], out, workers=1), lambda done, total: times.append(time.perf_counter())
    )
    print(f"results taken a second: {(rows - 1) / (times[-1] - times[1]):.0f}")
    print(f"store per photograph: {(out / STORE_FILE).stat().st_size / rows / 1000:.0f} kB")
    return inputs, out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with camera_originals")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep all that it makes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        scratch.mkdir(exist_ok=True)
        inputs, out = cloned_results(
            sorted((arguments.data / "camera_originals").iterdir()), arguments.rows, scratch
        )
        lines = (
            f"D:/clinic/{inputs.name}/{path.name},P{index // 4},202{index // 2 % 2}-03-04,{'LR'[index % 2]},6.5\n"
            for index, path in enumerate(sorted(inputs.iterdir()))
        )
        (scratch / "visits.csv").write_text("file,patient,date,eye,um_per_px\n" + "".join(lines))
        for option, value in (("--metadata", scratch / "visits.csv"), ("--refer-above", 0.3)):
            seconds, cpu, memory, _ = run(*COMMAND, "analyze", inputs, "--out", out, option, value)
            print(f"a new {option}: {seconds:.1f} s, of which {cpu:.1f} on the processor, {memory:.0f} MB")
        time_page(out)


if __name__ == "__main__":
    main()
