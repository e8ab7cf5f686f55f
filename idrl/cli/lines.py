"""Prints a JSON line for each photo. A photo that fails gets its error, and the rest go on."""

import json
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from idrl.cli.arguments import Status
from idrl.core.errors import IdrlError

log = logging.getLogger(__name__)


def print_lines(photos: Sequence[Path], answer: Callable[[Path], Mapping[str, object]]) -> Status:
    failed = 0
    quiet = sys.stdout.isatty() or not sys.stderr.isatty()  # on a terminal, lines show the progress
    for path in tqdm(photos, unit="photo", delay=1, disable=quiet):
        try:
            line = answer(path)
        except IdrlError as error:
            line = error.to_dict(str(path))
            failed += 1
        print(json.dumps(line), flush=True)
    if failed:
        log.warning("idrl: %d of %d photos failed; their lines give the cause", failed, len(photos))
    return Status.SOME_FAILED if failed else Status.DONE
