"""Decides which of an output's results still stand, for the photos as they are now."""

import logging
from collections.abc import Iterator, Mapping

from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.lookahead import map_ahead
from idrl.io.captures import Capture
from idrl.io.job_folder import JobFolder, Record
from idrl.io.stores import Stamp, Store, digest
from idrl.jobs.progress import progress

log = logging.getLogger(__name__)


def resume(
    job: JobFolder, store: Store, photos: Mapping[str, Stamp], table: Mapping[str, Capture]
) -> tuple[list[str], int]:
    """The photos that still need a result, and the number of results that stand.

    Failed, torn and outdated lines are dropped, so that the job need only append. A result follows
    its photo's content to a new name or date, and outlives a photo that is gone.
    """
    unchanged, doubtful, lines = set[str](), dict[str, tuple[int, str]](), 0
    for record in job.lines():
        lines += 1
        if record and "error" not in record:
            name, file = record["source"], record["file"]
            if photos.get(name) == (file["size"], file["modified_ns"]):
                unchanged.add(name)
            else:
                doubtful[name] = file["size"], file["sha256"]

    others = {name: stamp for name, stamp in photos.items() if name not in unchanged}
    found, unread = _find_again(doubtful, store, others)
    gone = doubtful.keys() - found.keys() - photos.keys()
    # A read that fails now, as in a network outage, does not show that the photo has changed.
    kept = unchanged | gone | (unread & doubtful.keys() - found.keys())
    outdated = len(doubtful.keys() - found.keys() - kept)

    facts, recognised = job.read_facts(), len(unchanged) + len(found)
    if facts and facts.input != store.address and doubtful and recognised < max(outdated, 1):
        raise IdrlError(
            ErrorCode.RUN_CONFLICT,
            f"{job.path} holds results for other photos, from {facts.input}; name a new folder",
        )
    if gone:
        log.warning("%d photo(s) are no longer in the input; their results are kept", len(gone))

    def standing() -> Iterator[Record]:
        names = {name: name for name in kept} | found
        for record in job.lines():
            if record and "error" not in record and (name := names.pop(record["source"], None)):
                if record["source"] in found:
                    record["source"] = name
                    record["file"] |= photos[name]._asdict()
                yield complete(record, table)

    if found or table or lines != len(kept):
        job.rewrite(standing())
    done = kept | set(found.values())
    return [name for name in photos if name not in done], len(done)


def complete(record: Record, table: Mapping[str, Capture]) -> Record:
    """Gives a result the time and place that the photo itself does not carry."""
    if "error" not in record and (capture := table.get(record["source"])) is not None:
        record |= {key: told for key, told in capture.items() if key not in record["file"]["exif"]}
    return record


def _find_again(
    doubtful: Mapping[str, tuple[int, str]], store: Store, files: Mapping[str, Stamp]
) -> tuple[dict[str, str], set[str]]:
    """The present name of each size and digest that is among `files`; and the files unread."""

    def identify(name: str) -> tuple[str, tuple[int, str] | None]:
        try:
            return name, (files[name].size, digest(store.read(name)))
        except IdrlError:
            return name, None

    sizes = {size for size, _ in doubtful.values()}
    candidates = [name for name, stamp in files.items() if stamp.size in sizes]
    contents = dict(progress(map_ahead(identify, candidates), len(candidates), "check"))
    unread = {name for name, content in contents.items() if not content}

    found = {name: name for name, content in doubtful.items() if contents.get(name) == content}
    orphans: dict[tuple[int, str] | None, list[str]] = {}
    for name, known in doubtful.items():
        if name not in found and name not in unread:
            orphans.setdefault(known, []).append(name)
    for name, content in contents.items():
        if found.get(name) != name and (former := orphans.get(content)):
            found[former.pop()] = name
    return found, unread
