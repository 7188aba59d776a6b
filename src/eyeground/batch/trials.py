"""Labelled data sets through the workers."""

from collections.abc import Sequence
from dataclasses import replace

from eyeground.batch.stream import OnProgress, run_jobs
from eyeground.core.errors import Stopped
from eyeground.datasets.manifest import Sample
from eyeground.evaluation.scoring import Trial, labelled_tasks, score_trial
from eyeground.pipeline.selection import Selection
from eyeground.tasks.statistics import Scores


def score_samples(
    samples: Sequence[Sample],
    selection: Selection,
    workers: int | None = None,
    on_progress: OnProgress = lambda done, total: None,
    *,
    labelled_only: bool = True,
) -> list[Scores]:
    """In the samples' order. With `labelled_only`, each data set gets only the tasks that it can score."""
    selections = dict.fromkeys((sample.dataset for sample in samples), selection)
    for dataset in selections if labelled_only else ():
        selections[dataset] = replace(
            selection, tasks=labelled_tasks(sample for sample in samples if sample.dataset == dataset)
        )
    trials = (Trial(sample, selections[sample.dataset]) for sample in samples)
    scores = []
    for trial, found in run_jobs(score_trial, trials, selection, workers, None, in_order=True):
        if found is None:
            raise Stopped(f"{trial.sample.place}: the worker died on this picture")
        scores.append(found)
        on_progress(len(scores), len(samples))
    return scores
