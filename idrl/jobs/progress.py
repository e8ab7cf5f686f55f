"""A progress bar with the time left."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[Item](
    items: Iterable[Item], total: int | None, unit: str, done: int = 0
) -> Iterable[Item]:
    """On stderr. Where that is a log and not a terminal, it is drawn twice a minute."""
    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items,
        total=total,
        initial=done,
        unit=unit,
        delay=max(pause, 1),
        mininterval=pause,
        maxinterval=60,
        smoothing=0.02,
    )
