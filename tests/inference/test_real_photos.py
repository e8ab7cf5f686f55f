"""The shipped model on a few real validation photos: a guard against a broken path."""

from idrl.core.options import Options
from idrl.evaluation.scoring import score, score_classifier
from idrl.io.datasets.formats import Reader
from idrl.io.tables import read_table


def test_street_litter_is_outlined(pipeline, shared):
    samples = Reader().read([shared / "taco" / "val.json"])[::3]
    figures = score(pipeline, samples, Options(), "detector").figures
    assert figures["detector"]["mask"]["ap50"] > 35


def test_single_objects_are_named(pipeline, shared, tmp_path):
    rows = read_table(shared / "trashnet" / "split.csv", ("file", "label", "split"))
    lines = [f"{row['file']},{row['label']}" for row in rows if row["split"] == "val"][::4]
    (tmp_path / "val.csv").write_text("\n".join(["file,label", *lines]))
    samples = Reader(images=shared / "trashnet" / "images").read([tmp_path / "val.csv"])
    assert score_classifier(pipeline, samples)["top1"] > 78
