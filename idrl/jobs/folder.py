"""The folder job: a line for each photo, in an output that the same command can take up again."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from idrl.inference.lookahead import map_ahead, spread
from idrl.io.captures import read_captures
from idrl.io.job_folder import JobFolder, Record
from idrl.io.runs import open_run
from idrl.io.stores import Store, list_photos
from idrl.jobs.analysis import Analysis, Fleet, Task, failure
from idrl.jobs.progress import progress
from idrl.jobs.resume import complete, resume
from idrl.workers import Cluster, Failure, Workers


@dataclass(frozen=True)
class Outcome:
    photos: int
    """The lines in the output."""

    processed: int
    """Those that this run wrote."""

    failed: int


def run_folder(
    inputs: Sequence[str],
    out: Path,
    analysis: Analysis,
    *,
    metadata: Path | None = None,
    fleet: Fleet | None = None,
) -> Outcome:
    """`inputs` are local photos and folders, or one object-store URL."""
    store, photos = list_photos(inputs, skip=out)
    table = read_captures(metadata, store.address, photos) if metadata else {}
    job, failed = JobFolder(out), 0
    with open_run(out, "predict", analysis.settings):
        waiting, done = resume(job, store, photos, table)
        total = done + len(waiting)
        job.write_facts(analysis.facts(store, total))
        tasks = [(name, photos[name]) for name in waiting]
        if fleet and tasks:
            records = _on_ray(fleet, analysis, store, tasks)
        else:
            local = replace(analysis, pipeline=spread(analysis.pipeline, len(tasks)))
            records = map_ahead(partial(local.record, store), tasks)
        with job.appending() as append, closing(records):
            for record in progress(records, total, "photo", done):
                append(complete(record, table))
                failed += "error" in record
    return Outcome(total, len(waiting), failed)


def _on_ray(
    fleet: Fleet, analysis: Analysis, store: Store, tasks: Sequence[Task]
) -> Generator[Record]:
    cluster = Cluster(fleet.address)
    count = min(cluster.capacity, len(tasks))
    with Workers(fleet.start(analysis, store), count, cluster=cluster) as workers:
        for (name, _), record in workers.map(tasks):
            yield failure(name, record.reason) if isinstance(record, Failure) else record
