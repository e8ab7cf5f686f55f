import numpy as np

from idrl import WasteObject
from idrl.core.masks import Mask
from idrl.evaluation.pairs import Pair
from idrl.evaluation.scoring import Scores
from idrl.io.datasets.samples import Instance, Sample
from idrl.reports.evaluation import write_report


def test_the_galleries_show_mistakes_but_no_label_that_the_model_lacks(toy_coco, tmp_path):
    sample = Sample(toy_coco.parent / "0.jpg", (256, 224), (), "0")
    mask = Mask.from_bitmap(np.ones((40, 40), bool), sample.size, 20, 30)
    found = WasteObject("glass", 0.9, False, 0.9, mask)
    pairs = [Pair(sample, Instance(label), found) for label in ("glass", "metal", "PET")]
    pairs += [Pair(sample, Instance("glass"), None), Pair(sample, None, found)]
    write_report(tmp_path / "a.html", [Scores({"model": "a"}, pairs, ["glass", "metal"])])
    page = (tmp_path / "a.html").read_text()
    assert page.count("<img") == 3 and "metal, named glass" in page and "PET, named" not in page
