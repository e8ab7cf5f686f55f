import numpy as np
from PIL import Image

from idrl.inference.classifier import Classifier
from idrl.inference.crops import GREY, cut_crops
from idrl.io.photos import read_photo


def test_a_crop_is_the_box_and_its_margin_padded_square():
    picture = Image.new("RGB", (200, 100), "blue")
    picture.paste("red", (50, 40, 130, 60))
    [crop] = cut_crops(read_photo(picture), [(50, 40, 130, 60)], side=100, margin=0.125)
    assert (crop[40:60, 10:90] == (255, 0, 0)).all()
    assert (crop[30:40] == (0, 0, 255)).all() and (crop[40:60, :10] == (0, 0, 255)).all()
    assert (crop[:30] == GREY).all() and (crop[70:] == GREY).all()


def test_only_crops_that_ask_for_it_get_the_closer_look():
    def glance(crops):
        values = [[0.8, -0.8, 0.4, 0.7], [0.1, -0.1, 0.4, 0.6], [-0.2, 0.2, 0.4, 0.3]]
        beliefs = [[0.9, 0.1], [0.55, 0.45], [0.4, 0.6]]
        return {"values": np.array(values), "probabilities": np.array(beliefs), "state": np.eye(3)}

    def closer(crops, state):
        assert len(crops) == 1 and state.tolist() == [[0, 1, 0]]
        return {"values": np.array([[-0.6, 0.6, 0.4]]), "probabilities": np.array([[0.2, 0.8]])}

    photo = read_photo(Image.new("RGB", (9, 9)))
    verdicts = Classifier(glance, closer, ["a", "b"], 8, 0).judge(photo, [photo.box] * 3)
    assert [(v.label, v.confidence, v.needs_review, v.looked_closer) for v in verdicts] == [
        ("a", 0.9, False, False),
        ("b", 0.8, False, True),
        ("b", 0.6, True, False),
    ]
    glancing = Classifier(glance, None, ["a", "b"], 8, 0)
    doubted = glancing.judge(photo, [photo.box] * 3, glance_only=True)[1]
    assert (doubted.label, doubted.needs_review, doubted.looked_closer) == ("a", True, False)


def test_no_waste_needs_review_and_only_a_sure_kind_is_given():
    def glance(crops):
        values = [[0.8, -0.8, 0.4, -1, 0], [0.8, -0.8, 0.4, -1, 0], [-1, -0.9, 0.4, 0.9, 0]]
        kinds = [[0.9, 0.1], [0.6, 0.4], [0.9, 0.1]]
        beliefs = [[0.9, 0.1], [0.9, 0.1], [0.3, 0.7]]
        seen = {"values": values, "kinds": kinds, "probabilities": beliefs}
        return {name: np.array(rows) for name, rows in seen.items()}

    photo = read_photo(Image.new("RGB", (9, 9)))
    verdicts = Classifier(glance, None, ["a", "b"], 8, 0, ["can"]).judge(photo, [photo.box] * 3)
    assert [(v.label, v.kind, v.is_waste, v.needs_review) for v in verdicts] == [
        ("a", "can", True, False),
        ("a", None, True, False),
        ("b", None, False, True),
    ]
