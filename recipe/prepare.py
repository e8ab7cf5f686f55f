"""Lays TACO and TrashNet out in the splits that the shipped model was trained and measured on.

python recipe/prepare.py --taco TACO/data --trashnet dataset-resized --out data
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from idrl.io.files import read_json, write_json
from idrl.io.photos import read_photo
from idrl.io.tables import read_table

HERE = Path(__file__).parent
LONG_SIDE = 640


def prepare_taco(source: Path, out: Path) -> None:
    """Reduces each photo to 640 pixels, with its outlines. `source` holds `annotations.json`."""
    document = read_json(source / "annotations.json")
    records = {record["file_name"]: record for record in document["images"]}
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    (out / "images").mkdir(parents=True)
    splits = defaultdict(lambda: {"images": [], "annotations": []})
    for row in read_table(HERE / "taco-split.csv", ("original", "file", "group", "split")):
        record, photo = records[row["original"]], read_photo(source / row["original"])
        scale = LONG_SIDE / max(record["width"], record["height"])
        width, height = round(record["width"] * scale), round(record["height"] * scale)
        reduced = Image.fromarray(photo.render(photo.box, (width, height)))
        reduced.save(out / "images" / row["file"], quality=80)
        split = splits[row["split"]]
        split["images"].append(
            record
            | {"file_name": row["file"], "width": width, "height": height, "group": row["group"]}
        )
        split["annotations"] += [scaled(each, scale) for each in annotations[record["id"]]]
    for name, split in splits.items():
        write_json(
            out / f"{name}.json", split | {"categories": document["categories"]}, indent=None
        )


def scaled(annotation: dict, scale: float) -> dict:
    return annotation | {
        "bbox": np.multiply(annotation["bbox"], scale).tolist(),
        "segmentation": [np.multiply(part, scale).tolist() for part in annotation["segmentation"]],
        "area": annotation["area"] * scale**2,
    }


def prepare_trashnet(source: Path, out: Path) -> None:
    """Writes a table for each split. `source` holds the six class folders."""
    out.mkdir(parents=True)
    (out / "images").symlink_to(source.resolve())
    rows = read_table(HERE / "trashnet-split.csv", ("file", "label", "group", "split"))
    for name in "train", "tune", "val", "test":
        with (out / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row for row in rows if row["split"] == name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option in "--taco", "--trashnet", "--out":
        parser.add_argument(option, type=Path, required=True)
    options = parser.parse_args()
    prepare_taco(options.taco, options.out / "taco")
    prepare_trashnet(options.trashnet, options.out / "trashnet")
