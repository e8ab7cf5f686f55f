"""Downloads the public encoders."""

from dataclasses import replace

import pytest
import torch

from idrl import IdrlError
from idrl.core.decision import Rewards
from idrl.inference.crops import cut_surroundings
from idrl.io.datasets.coco import read_coco
from idrl.io.feedback import Correction
from idrl.io.photos import read_photo, to_jpeg
from idrl.models.dqln import WEIGHTS, Dqln
from idrl.training import corrections, q_learning
from idrl.training.classifier import ClassifierData, train_classifier
from idrl.training.settings import ClassifierSettings

SETTINGS = ClassifierSettings(side=56, epochs=0, views=2, steps=150, batch_size=32)


@pytest.fixture(scope="module")
def start(toy_coco, tmp_path_factory):
    samples, out = read_coco(toy_coco).samples, tmp_path_factory.mktemp("start")
    data = ClassifierData(samples[:8], samples[8:10], samples[10:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(q_learning, "_DOUBT_STEPS", 20)
        train_classifier(data, None, SETTINGS, out)
        yield data, out / WEIGHTS


def test_a_bare_wrong_gives_the_reward_of_one_action():
    table = torch.tensor(Rewards().table({"a": 1, "b": 1}))
    told = [Correction("b", label, (0, 0, 1, 1), b"") for label in (None, "a")]
    bare, named = corrections._rewards(told, torch.tensor([1, 0]), table)
    assert bare.nan_to_num(9).tolist() == [9, -1, 9, 9] and torch.equal(named, table[0])


def test_corrections_teach_a_new_look_and_the_old_ones_stay(start, tmp_path):
    def noise(seed):
        generator = torch.Generator().manual_seed(seed)
        return torch.randint(256, (12, 12, 3), generator=generator).byte().numpy()

    data, weights = start
    told = [Correction("red", "blue", (0, 0, 12, 12), to_jpeg(noise(n))) for n in range(18)]
    assert corrections.train_on_corrections(told, data, weights, SETTINGS, tmp_path).top1 == 1
    photo = read_photo(noise(99))
    [verdict] = Dqln.load(tmp_path / WEIGHTS).as_classifier().judge(photo, [photo.box])
    assert (verdict.label, verdict.needs_review) == ("blue", False)


def test_a_model_that_false_corrections_spoil_is_not_kept(start, tmp_path):
    data, weights = start
    told = []
    for sample in data.val:
        for label, box in sample.labelled:
            pixels, inner = cut_surroundings(read_photo(sample.path), box, 224, 0.1)
            told += [
                Correction(label, "red" if label == "blue" else "blue", inner, to_jpeg(pixels))
            ]
    told = [replace(each, jpeg=each.jpeg + bytes(n)) for n in range(6) for each in told]
    with pytest.raises(IdrlError, match="worse"):
        corrections.train_on_corrections(told, data, weights, SETTINGS, tmp_path)
    assert not (tmp_path / WEIGHTS).exists()
