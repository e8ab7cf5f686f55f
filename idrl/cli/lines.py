"""Prints a JSON line for each photo. A photo that fails gets its error, and the rest go on."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from idrl.cli.arguments import Status
from idrl.core.errors import ErrorCode, IdrlError
from idrl.inference.lookahead import map_ahead
from idrl.io.folders import find_photos
from idrl.io.stores import is_url

log = logging.getLogger(__name__)


def local_photos(paths: Sequence[str]) -> list[Path]:
    if any(map(is_url, paths)):
        raise IdrlError(ErrorCode.BAD_OPTION, "only `idrl predict --out DIR` reads a URL")
    return find_photos(map(Path, paths))


def print_lines(photos: Sequence[Path], answer: Callable[[Path], Mapping[str, object]]) -> Status:
    def line_for(path: Path) -> Mapping[str, object]:
        try:
            return answer(path)
        except IdrlError as error:
            return error.to_dict(str(path))

    failed, lines = 0, map_ahead(line_for, photos)
    # On a terminal, the lines themselves show the progress.
    quiet = sys.stdout.isatty() or not sys.stderr.isatty()
    for line in lines if quiet else _with_progress(lines, len(photos)):
        print(json.dumps(line), flush=True)
        failed += "error" in line
    return status(failed, len(photos))


def _with_progress[T](lines: Iterable[T], count: int) -> Iterable[T]:
    from idrl.jobs.progress import progress  # tqdm would delay every first result

    return progress(lines, count, "photo")


def status(failed: int, photos: int) -> Status:
    if failed:
        log.warning("idrl: %d of %d photos failed; their lines give the cause", failed, photos)
    return Status.SOME_FAILED if failed else Status.DONE
