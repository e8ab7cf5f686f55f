"""Sums a job's rows, and lays the sums out as the sections of its report."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from idrl.reports.page import Block, Gallery, Picture, Table
from idrl.reports.plots import plot
from idrl.reports.rows import Row

GALLERY = 200
_LISTED = 10
_GREEN = "#2d7d5a"


@dataclass(slots=True)
class _Objects:
    count: int = 0
    needs_review: int = 0
    area: int = 0


@dataclass(slots=True)
class _Photos:
    count: int = 0
    detections: int = 0

    def add(self, photos: int, detections: int) -> None:
        self.count += photos
        self.detections += detections


class Survey:
    """Its memory follows the places and hours that were seen, not the objects."""

    def __init__(self) -> None:
        self.photos = self.detections = self.empty = self.truncated = 0
        self._errors, self._examples = Counter[str](), dict[str, str]()
        self._groups = {
            key: defaultdict[str, _Objects](_Objects) for key in ("label", "kind", "bin")
        }
        self._hours = defaultdict[str, _Photos](_Photos)
        self._places = defaultdict[tuple[float, float], _Photos](_Photos)
        self._doubtful: list[tuple[float, int, Row]] = []

    def add(self, photo: Row, objects: Sequence[Row]) -> None:
        self.photos += 1
        if code := photo.get("error"):
            self._errors[code] += 1
            self._examples.setdefault(code, f"{photo['source']}: {photo['message']}")
            return
        self.detections += len(objects)
        self.empty += not objects
        self.truncated += photo["truncated"]
        if photo["time"]:
            self._hours[photo["time"][:13]].add(1, len(objects))
        if "latitude" in photo:
            place = round(photo["latitude"], 4), round(photo["longitude"], 4)
            self._places[place].add(1, len(objects))
        for each in objects:
            for key, groups in self._groups.items():
                group = groups[each.get(key) or "not known"]
                group.count += 1
                group.needs_review += each["needs_review"]
                group.area += each["area"]
            if each["needs_review"]:
                push = heapq.heappush if len(self._doubtful) < GALLERY else heapq.heappushpop
                push(self._doubtful, (-each["confidence"], -each["object"], each))

    @property
    def failed(self) -> int:
        return self._errors.total()

    @property
    def doubtful(self) -> list[Row]:
        """The objects for the gallery, the least sure first."""
        return [row for _, _, row in sorted(self._doubtful, reverse=True)]

    def sections(self, notes: Sequence[str], crops: Sequence[Picture]) -> dict[str, list[Block]]:
        """`crops` show those of `doubtful` whose photos could be read."""
        figures = {
            "Photos": self.photos,
            "With litter": self.photos - self.empty - self.failed,
            "Without": self.empty,
            "Failed": self.failed,
            "Detections": self.detections,
        }
        summary: list[Block] = [
            Table(list(figures), [[f"{figure:,}" for figure in figures.values()]]),
            "This report counts detections per photo, not distinct items: an item that shows in "
            "three photos counts three times. Areas are in the photos' pixels, not on the ground.",
            *notes,
        ]
        if self.truncated:
            summary.append(
                f"{self.truncated:,} photo(s) reached the cap on objects, and hold more."
            )
        sections = {"Summary": summary, "By material": self._by("label", "Material")}
        for key in "kind", "bin":
            if self._groups[key].keys() - {"not known"}:
                sections[f"By {key}"] = self._by(key, key.title())
        sections |= {"Where": self._where(), "When": self._when(), "To review": self._review(crops)}
        if self._errors:
            rows = [[code, n, self._examples[code]] for code, n in self._errors.most_common()]
            sections["Failed photos"] = [Table(["Error", "Photos", "First"], rows)]
        return sections

    def _by(self, key: str, heading: str) -> list[Block]:
        groups = sorted(self._groups[key].items(), key=lambda item: (-item[1].count, item[0]))
        if not groups:
            return ["Nothing was found."]
        area = sum(group.area for _, group in groups)
        rows = [
            [
                name,
                f"{group.count:,}",
                f"{group.count / self.detections:.1%}",
                f"{group.area:,}",
                f"{group.area / area:.1%}",
                f"{group.needs_review:,}",
            ]
            for name, group in groups
        ]
        columns = [heading, "Detections", "Share", "Area, pixels", "Share of area", "Need review"]
        return [Table(columns, rows)]

    def _where(self) -> list[Block]:
        if not self._places:
            return ["No photo has a place. `idrl predict --metadata` adds places from a table."]
        cells = defaultdict[tuple[float, float], _Photos](_Photos)
        for (latitude, longitude), seen in self._places.items():
            cells[round(latitude, 3), round(longitude, 3)].add(seen.count, seen.detections)
        rows = [
            [f"{y:.3f}", f"{x:.3f}", seen.count, seen.detections, seen.detections / seen.count]
            for (y, x), seen in heapq.nlargest(_LISTED, cells.items(), lambda c: c[1].detections)
            if seen.detections
        ]
        located = sum(seen.count for seen in cells.values())
        return [
            plot(self._draw_places, f"Where the camera stood, for {located:,} photo(s).", 5.5),
            "The cells of about 100 m with the most detections:",
            Table(["Latitude", "Longitude", "Photos", "Detections", "Per photo"], rows),
        ]

    def _draw_places(self, figure: Figure) -> None:
        points = [(seen.detections / seen.count, *place) for place, seen in self._places.items()]
        rates, latitudes, longitudes = np.array(sorted(points)).T  # the most littered on top
        axes = figure.add_subplot(xlabel="Longitude", ylabel="Latitude")
        many = len(points) > 2000  # drawn as pixels, to keep the page small
        dots = axes.scatter(
            longitudes, latitudes, 6 if many else 30, rates, cmap="viridis_r", rasterized=many
        )
        dots.set_clim(0, max(rates[-1], 1))
        axes.update_datalim(np.add([[-1e-3], [1e-3]], [longitudes[0], latitudes[0]]))
        axes.set_aspect(1 / max(math.cos(math.radians(latitudes.mean())), 0.05), "datalim")
        axes.ticklabel_format(useOffset=False)
        figure.colorbar(dots, label="Detections per photo")

    def _when(self) -> list[Block]:
        if not self._hours:
            return ["No photo has a time. `idrl predict --metadata` adds times from a table."]
        name, periods, length = _periods(self._hours)

        def draw(figure: Figure) -> None:
            starts = np.array(list(periods), "datetime64[s]")
            width = np.timedelta64(0.9 * length)
            upper, lower = figure.subplots(2, sharex=True)
            for axes, title, heights in (
                (upper, "Detections", [seen.detections for seen in periods.values()]),
                (lower, "Photos", [seen.count for seen in periods.values()]),
            ):
                axes.bar(starts, heights, width, align="edge", color=_GREEN, edgecolor=_GREEN)
                axes.set_ylabel(title)
                axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))

        dated = sum(seen.count for seen in periods.values())
        return [plot(draw, f"By {name}, on each photo's own clock, for {dated:,} photo(s).", 4)]

    def _review(self, crops: Sequence[Picture]) -> list[Block]:
        if not (doubts := sum(group.needs_review for group in self._groups["label"].values())):
            return ["No detection needs review."]
        text = f"{doubts:,} detection(s) need review. Here are {len(crops)}, the least sure first."
        if missing := len(self._doubtful) - len(crops):
            text += f" {missing} more are left out: their photos have changed or cannot be read."
        return [text, Gallery(crops)]


def _periods(hours: Mapping[str, _Photos]) -> tuple[str, dict[datetime, _Photos], timedelta]:
    """Sums by hour, day or month: the finest that gives at most a few hundred bars."""
    starts = {hour: datetime.fromisoformat(hour) for hour in hours}
    span = max(starts.values()) - min(starts.values())
    name, length, floor = "month", timedelta(30), {"hour": 0, "day": 1}
    if span.days < 4 and all("T" in hour for hour in hours):
        name, length, floor = "hour", timedelta(hours=1), {}
    elif span.days < 200:
        name, length, floor = "day", timedelta(1), {"hour": 0}
    periods = defaultdict[datetime, _Photos](_Photos)
    for hour, seen in hours.items():
        periods[starts[hour].replace(**floor, tzinfo=None)].add(seen.count, seen.detections)
    return name, periods, length
