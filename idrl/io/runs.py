"""A folder that one long job writes to, and that the same command can take up again."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from idrl.core.errors import ErrorCode, IdrlError
from idrl.io.files import read_json, write_json
from idrl.io.folders import is_clutter

FORMAT = 1


@contextmanager
def open_run(folder: Path, kind: str, settings: Mapping[str, object]) -> Iterator[None]:
    """Holds the folder's lock, having checked that whatever is in it came from these settings."""
    record = folder / "run.json"
    wanted = {"kind": kind, **settings}
    folder.mkdir(parents=True, exist_ok=True)
    if not record.exists() and not all(is_clutter(path.name) for path in folder.iterdir()):
        raise IdrlError(ErrorCode.RUN_CONFLICT, f"{folder} holds other files; name a new folder")
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise IdrlError(ErrorCode.RUN_CONFLICT, f"another run is writing to {folder}") from error
    with lock:
        if record.exists():
            check_record(read_json(record, ErrorCode.RUN_CONFLICT), wanted, str(folder))
        else:
            write_json(record, {"format": FORMAT, "settings": wanted})
        yield


def stored_settings(folder: Path) -> dict[str, object]:
    """Those that the folder's run began with, if it has begun."""
    record = folder / "run.json"
    match record.exists() and read_json(record, ErrorCode.RUN_CONFLICT):
        case {"settings": dict(stored)}:
            return stored
    return {}


def check_record(record: object, settings: Mapping[str, object], name: str) -> None:
    """Refuses the stored record of a run that had other settings."""
    wanted = json.loads(json.dumps(settings))
    match record:
        case {"format": int(version)} if version > FORMAT:
            problem = "is from a newer idrl; upgrade idrl"
        case {"settings": dict(stored)}:
            # A setting that a later release adds is absent from an older record, and is no change.
            if not (changed := [key for key in stored if stored[key] != wanted.get(key)]):
                return
            named = (
                f"{key} (then {stored[key]})" if isinstance(stored[key], int | float) else key
                for key in changed
            )
            problem = f"began with other settings: {', '.join(named)}; "
            problem += "repeat those to go on, or name a new folder"
        case _:
            problem = "has a damaged record of its settings; name a new folder"
    raise IdrlError(ErrorCode.RUN_CONFLICT, f"{name} {problem}")
