"""The shipped model, through the Python interface."""

import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools import mask as coco

from idrl import ErrorCode, IdrlError, Pipeline
from idrl.core.boxes import box_iou
from idrl.inference.cores import usable_cores
from idrl.inference.detector import Detection
from idrl.io.photos import read_photo
from idrl.reports.overlay import draw_overlay

CANS = np.array([[150, 120, 290, 190], [400, 260, 470, 400]])


def boxes(result):
    return np.reshape(sorted(found.box for found in result.objects), (-1, 4))


def assert_finds(result, expected, least_iou=0.85):
    assert len(result.objects) == len(expected)
    assert box_iou(np.array(expected), boxes(result)).max(1).min() > least_iou


def test_both_runtimes_find_the_cans_and_agree_on_their_labels(street):
    pytest.importorskip("onnxruntime")
    pipelines = [Pipeline.load(runtime=runtime) for runtime in ("openvino", "onnxruntime")]
    for pipeline in pipelines:
        assert_finds(pipeline.predict(street), CANS)
    first, second = (pipeline.classify(street.crop(CANS[0].tolist())) for pipeline in pipelines)
    assert first.scores == pytest.approx(second.scores, abs=0.1)


def test_the_json_follows_the_contract(pipeline, street_jpeg, tmp_path):
    (path := tmp_path / "street.jpg").write_bytes(street_jpeg)
    result = json.loads(json.dumps(pipeline.predict(path).to_dict()))
    objects = result.pop("objects")
    assert result == {"source": str(path), "width": 640, "height": 480, "truncated": False} | {
        "model": pipeline.manifest.name,
        "profile": "default",
    }
    scores = [found["detection_confidence"] for found in objects]
    assert len(scores) == 2 and scores == sorted(scores, reverse=True)
    for found in objects:
        x, y, width, height = coco.toBbox(found["mask"])
        assert found["box"] == [x, y, x + width, y + height]
        assert found["area"] == coco.area(found["mask"])
        assert found["needs_review"] == (found["confidence"] < 0.7)


def test_bytes_an_image_and_an_array_give_one_answer(pipeline, street, encode):
    answers = [
        pipeline.predict(s).to_dict() for s in (street, np.array(street), encode(street, "PNG"))
    ]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0]["source"] is None


def test_a_turned_photo_gives_upright_boxes(pipeline, street, encode):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    result = pipeline.predict(encode(street.transpose(Image.Transpose.ROTATE_90), exif=exif))
    assert (result.width, result.height) == (640, 480)
    assert_finds(result, CANS)


@pytest.mark.parametrize("profile", ["fast", "default", "thorough"])
@pytest.mark.parametrize("size", [(641, 479), (1923, 1437)])
def test_masks_lie_on_the_objects_at_any_size(pipeline, street, encode, size, profile):
    result = pipeline.predict(encode(street.resize(size)), profile=profile)
    assert_finds(result, CANS * np.tile(np.divide(size, street.size), 2))


def test_a_panorama_keeps_its_objects(pipeline, make_street):
    cans = (500, 60, 860, 230), (11_400, 80, 11_780, 250)
    assert_finds(pipeline.predict(make_street((12_000, 300), cans)), cans, least_iou=0.75)


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (5000, 2), (640, 480)])
def test_bare_ground_of_any_shape_has_no_objects(pipeline, make_street, size):
    assert pipeline.predict(make_street(size, cans=())).to_dict()["objects"] == []
    assert pipeline.classify(make_street(size, cans=())).label in pipeline.manifest.labels


def test_thorough_outlines_small_objects_once_each_across_tile_seams(pipeline, make_street):
    cans = [(x, y, x + 60, y + 30) for x in (90, 450, 610, 1250) for y in (345, 465, 900)]
    assert_finds(pipeline.predict(make_street((1400, 1050), cans), profile="thorough"), cans, 0.8)


def test_the_cap_on_objects_is_reported(pipeline, make_street):
    cans = [(x, y, x + 36, y + 18) for x in range(8, 600, 52) for y in range(10, 460, 40)]
    result = pipeline.predict(make_street(cans=cans), min_detection=0.1, mask="none")
    assert result.truncated and len(result.objects) == 100


def test_options_only_filter(pipeline, street):
    first, second = pipeline.predict(street).objects
    between = (first.detection_confidence + second.detection_confidence) / 2
    assert [o.box for o in pipeline.predict(street, min_detection=between).objects] == [first.box]
    assert not pipeline.predict(street, min_confidence=1).objects
    others = set(pipeline.manifest.labels) - {first.label, second.label}
    assert not pipeline.predict(street, labels=others).objects
    assert len(pipeline.predict(street, labels=f"{first.label},{second.label}").objects) == 2


@pytest.mark.parametrize(
    "options",
    [{"min_detection": float("nan")}, {"min_confidence": 2}, {"labels": ["tin"]}, {"mask": "png"}],
)
def test_a_wrong_option_is_named(pipeline, street, options):
    with pytest.raises(IdrlError, match=next(iter(options))) as caught:
        pipeline.predict(street, **options)
    assert caught.value.code == ErrorCode.BAD_OPTION


def test_threads_get_the_serial_answers(pipeline, make_street):
    streets = [make_street(seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda street: pipeline.predict(street).to_dict(), streets))
    assert together == [pipeline.predict(street).to_dict() for street in streets]


def test_classify_gives_a_distribution_and_its_best_label(pipeline, street):
    answer = pipeline.classify(street.crop((130, 100, 310, 210))).to_dict()
    assert list(answer) == [
        "source",
        "model",
        "label",
        "confidence",
        "needs_review",
        "kind",
        "scores",
    ]
    assert sum(answer["scores"].values()) == pytest.approx(1, abs=1e-3)
    assert (
        answer["confidence"] == answer["scores"][answer["label"]] == max(answer["scores"].values())
    )


def test_supervision_gets_the_same_objects(pipeline, street):
    result = pipeline.predict(street)
    detections = result.to_supervision()
    assert len(detections) == 2 and len(replace(result, objects=[]).to_supervision()) == 0
    for found, (box, mask, score, class_id, _, data) in zip(
        result.objects, detections, strict=True
    ):
        assert tuple(box) == found.box and (mask == found.mask.to_array()).all()
        assert score == pytest.approx(found.detection_confidence)
        assert pipeline.manifest.labels[class_id] == data["class_name"] == found.label
        assert data["needs_review"] == found.needs_review


@pytest.mark.parametrize("saved", [True, False])
def test_a_notebook_shows_the_overlay(pipeline, street, tmp_path, saved):
    photo = street.resize((160, 120))
    photo.save(path := tmp_path / "street.png")
    result = pickle.loads(pickle.dumps(pipeline.predict(path if saved else photo)))
    shown = Image.open(io.BytesIO(result._repr_jpeg_()))
    expected = draw_overlay(read_photo(photo), result.objects)
    errors = [np.abs(np.subtract(shown, each, dtype=int)).mean() for each in (expected, photo)]
    assert errors[0] < 5 < errors[1]


def test_a_result_does_not_hold_the_photos_pixels(pipeline, street):
    assert len(pickle.dumps(pipeline.predict(street.resize((2000, 1500))))) < 200_000


def test_several_streams_give_the_results_of_one(pipeline, street):
    if usable_cores() < 2:
        pytest.skip("needs two cores for two streams")
    pictures = [street.crop((x, 100, x + 200, 300)) for x in range(0, 400, 100)] * 2
    shared = pipeline.with_streams(2)
    with ThreadPoolExecutor(3) as threads:
        named = [*threads.map(shared.classify, pictures)]
        found = [*threads.map(shared.predict, pictures)]
    for picture, classification, result in zip(pictures, named, found, strict=True):
        assert classification.scores == pytest.approx(pipeline.classify(picture).scores, abs=0.01)
        assert [o.box for o in result.objects] == [o.box for o in pipeline.predict(picture).objects]


def test_fast_and_weak_detections_get_no_closer_look(pipeline, street):
    def glance(crops):
        seen = pipeline.networks["glance"](crops=crops)
        seen["values"][:, -1] = 9
        return seen

    def closer(**inputs):
        looked.append(len(inputs["crops"]))
        return pipeline.networks["closer"](**inputs)

    looked = []
    eager = Pipeline(pipeline.manifest, {**pipeline.networks, "glance": glance, "closer": closer})
    assert len(eager.predict(street, profile="fast").objects) == 2 and not looked
    mask = eager.predict(street).objects[0].mask
    assert looked == [2]
    eager.named(read_photo(street), [Detection(mask, 0.34), Detection(mask, 0.32)], "default")
    assert looked == [2, 1]


def test_doubt_of_being_waste_lowers_a_score_and_can_drop_the_object(pipeline, street):
    def doubting_the_first(waste):
        def glance(crops):
            seen = pipeline.networks["glance"](crops=crops)
            seen["values"][:] = np.eye(seen["values"].shape[1])[0]
            return seen | {"waste": np.array([[waste], [1]])}

        doubting = Pipeline(pipeline.manifest, {**pipeline.networks, "glance": glance})
        return doubting.predict(street).objects

    first, second = doubting_the_first(1)
    top, doubted = doubting_the_first(0.45)
    assert (top.box, doubted.box) == (second.box, first.box)
    assert doubted.detection_confidence == pytest.approx(
        first.detection_confidence * 0.45 ** (1 / 3)
    )
    assert doubted.needs_review and not first.needs_review
    assert [each.box for each in doubting_the_first(0.05)] == [second.box]
