"""Filters and exports a folder job in one pass over its lines, without inference."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from idrl.core.arrays import Pixels
from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.masks import Mask
from idrl.core.options import Options, chosen_labels, require_choice
from idrl.core.outlines import Polygon
from idrl.core.result import WasteObject
from idrl.inference.crops import cut_crops
from idrl.inference.lookahead import map_ahead
from idrl.io.files import write_atomically
from idrl.io.folders import OUTPUT_MARK
from idrl.io.job_folder import JobFacts, JobFolder, Record
from idrl.io.photos import Limits, Photo, read_photo, to_jpeg
from idrl.io.runs import open_run
from idrl.io.stores import Store, digest, open_store
from idrl.jobs.progress import progress
from idrl.reports.exports import (
    AddPhoto,
    AddRows,
    coco_file,
    csv_table,
    geojson_points,
    parquet_table,
)
from idrl.reports.overlay import overlay_jpeg
from idrl.reports.page import Picture, render_page
from idrl.reports.rows import (
    OBJECT_COLUMNS,
    PHOTO_COLUMNS,
    Row,
    count_column,
    object_rows,
    photo_row,
)
from idrl.reports.survey import Survey

log = logging.getLogger(__name__)

FORMATS = "csv", "parquet", "coco", "geojson", "html"
_NO_LIMITS = Limits(float("inf"), float("inf"))  # the job has already read these very bytes


@dataclass(frozen=True)
class Report:
    job: JobFolder
    options: Options
    photos: str | None = None
    """Where the job's input is now, if it has moved."""

    def write(
        self, out: Path, formats: Collection[str] = FORMATS, *, overlays: bool = False
    ) -> dict[str, object]:
        """Writes into `out`, which is new or holds an earlier report. Gives the totals."""
        for name in formats:
            require_choice("formats", name, FORMATS)
        notes, survey = [self._describe()], Survey()
        counted = [label for label in self._facts.labels if label in self._labels]
        with open_run(out, "report", {}):
            with ExitStack() as files:
                sinks = [survey.add, *self._open_exports(files, out, formats)]
                lines = progress(self._records(), self._facts.photos, "photo")
                for number, record in enumerate(lines, 1):
                    photo = photo_row(number, record, counted)
                    objects = object_rows(photo, record, survey.detections + 1)
                    for each in objects:
                        each["original"] = record["source"], record["file"]["sha256"]
                    for add in sinks:
                        add(photo, objects)
            if survey.photos < self._facts.photos:
                notes.append(
                    f"The job is not finished: it has {survey.photos:,} of {self._facts.photos:,} "
                    "photos. Its command takes it up again."
                )
                log.warning("%s", notes[-1])
            if "html" in formats:
                sections = survey.sections(notes, self._crops(survey.doubtful))
                write_atomically(out / "report.html", render_page("Litter report", sections))
            missing = self._draw_overlays(out / "overlays") if overlays else 0
        totals = {"photos": survey.photos, "failed": survey.failed, "objects": survey.detections}
        return {"out": str(out), **totals, "missing_overlays": missing}

    @cached_property
    def _facts(self) -> JobFacts:
        if not (facts := self.job.read_facts()):
            raise IdrlError(
                ErrorCode.NOT_FOUND, f"{self.job.path} holds no job; `idrl predict --out` makes one"
            )
        return facts

    @cached_property
    def _labels(self) -> Collection[str]:
        return chosen_labels(self.options.labels, self._facts.labels)

    @cached_property
    def _threshold(self) -> float:
        asked, kept = self.options.min_detection, self._facts.min_detection
        if asked is not None and asked < kept:
            raise IdrlError(
                ErrorCode.BAD_OPTION,
                f"the job kept no object under min_detection {kept:g}; run it anew to get those",
            )
        return asked or 0

    @cached_property
    def _store(self) -> Store:
        return open_store(self.photos or self._facts.input)

    def _describe(self) -> str:
        facts = self._facts
        least = max(self._threshold, facts.min_detection)
        confidence = max(self.options.min_confidence, facts.min_confidence)
        labels = ", ".join(self._labels)
        return (
            f"Model {facts.model}, at a detection confidence of {least:g} or more and a label "
            f"confidence of {confidence:g} or more. Labels: {labels}."
        )

    def _records(self) -> Iterator[Record]:
        for record in filter(None, self.job.lines()):
            if "objects" in record:
                record["objects"] = [
                    each
                    for each in record["objects"]
                    if each["label"] in self._labels
                    and each["confidence"] >= self.options.min_confidence
                    and each["detection_confidence"] >= self._threshold
                ]
            yield record

    def _open_exports(
        self, files: ExitStack, out: Path, formats: Collection[str]
    ) -> Iterator[AddPhoto]:
        labels = self._facts.labels
        columns = {**PHOTO_COLUMNS, **{count_column(label): int for label in labels}}
        for suffix, table in ("csv", csv_table), ("parquet", parquet_table):
            if suffix in formats:
                photos = files.enter_context(table(out / f"photos.{suffix}", columns))
                objects = files.enter_context(table(out / f"objects.{suffix}", OBJECT_COLUMNS))
                yield partial(_add_to_tables, photos, objects)
        if "coco" in formats:
            description = f"Model-labelled by idrl. {self._describe()}"
            yield files.enter_context(coco_file(out / "coco.json", labels, description))
        if "geojson" in formats:
            yield files.enter_context(geojson_points(out / "photos.geojson"))

    def _original(self, name: str, sha256: str) -> Photo | None:
        """The photo, unless it is no longer the one that the result describes."""
        store = self._store
        try:
            content = store.read(name)
        except IdrlError:
            return None
        return read_photo(content, _NO_LIMITS) if digest(content) == sha256 else None

    def _crops(self, objects: Sequence[Row]) -> list[Picture]:
        by_photo = defaultdict(list)
        for each in objects:
            by_photo[each["original"]].append(each)

        def cut(original: tuple[str, str]) -> dict[int, Picture]:
            if not (photo := self._original(*original)):
                return {}
            rows = by_photo[original]
            crops = cut_crops(photo, [row["box"] for row in rows], 160, 0.25)
            return {r["object"]: _picture(r, crop) for r, crop in zip(rows, crops, strict=True)}

        crops = {key: crop for some in map_ahead(cut, by_photo) for key, crop in some.items()}
        self._warn_of(len(objects) - len(crops), "crop")
        return [crops[each["object"]] for each in objects if each["object"] in crops]

    def _draw_overlays(self, folder: Path) -> int:
        def results() -> Iterator[Record]:
            return (record for record in self._records() if "error" not in record)

        def original(record: Record) -> Photo | None:
            return self._original(record["source"], record["file"]["sha256"])

        def draw(record: Record) -> bool:
            if not (photo := original(record)):
                return False
            objects = [_waste_object(each, photo) for each in record["objects"]]
            # The photo's own suffix stays, so that x.jpg and x.png get an overlay each.
            path = folder.joinpath(*f"{record['source']}.jpg".split("/"))
            write_atomically(path, overlay_jpeg(photo, objects))
            return True

        if any(map(original, results())):  # else an earlier report's may be all that is left
            if (folder / OUTPUT_MARK).exists():
                shutil.rmtree(folder)
            folder.mkdir()
            (folder / OUTPUT_MARK).touch()
        drawn = map_ahead(draw, results())
        missing = sum(not done for done in progress(drawn, self._facts.photos, "overlay"))
        self._warn_of(missing, "overlay")
        return missing

    def _warn_of(self, missing: int, what: str) -> None:
        if missing:
            log.warning(
                "%d %s(s) left out: their photos have changed, or are not in %s; "
                "--photos names another place",
                *(missing, what, self._store.address),
            )


def _add_to_tables(
    add_photos: AddRows, add_objects: AddRows, photo: Row, objects: Sequence[Row]
) -> None:
    add_photos([photo])
    add_objects(objects)


def _picture(row: Row, crop: Pixels) -> Picture:
    caption = f"{row['label']} {row['confidence']:.0%}, {row['source']}"
    return Picture(to_jpeg(crop, 85), "image/jpeg", caption)


def _waste_object(stored: dict[str, Any], photo: Photo) -> WasteObject:
    """An object that was stored without its mask is drawn as its box."""
    x0, y0, x1, y1 = stored["box"]
    box: Polygon = {"outer": [[x0, y0], [x1, y0], [x1, y1], [x0, y1]], "holes": []}
    outline = stored["mask"] or [box]
    mask = (
        Mask.from_rle(outline)
        if isinstance(outline, dict)
        else Mask.from_outlines(outline, photo.size)
    )
    fields = "label", "confidence", "needs_review", "detection_confidence"
    return WasteObject(**{name: stored[name] for name in fields}, mask=mask)
