"""Roboflow's routes, read by `supervision`."""

import base64

import numpy as np
import pytest
import supervision as sv

ROUTE = "/infer/instance_segmentation"


@pytest.fixture
def image(can_jpeg):
    return {"type": "base64", "value": base64.b64encode(can_jpeg).decode()}


def test_both_routes_give_supervision_the_pipelines_objects(client, can_result, can_jpeg, image):
    expected = can_result.to_supervision()
    answers = [
        client.post(ROUTE, json={"image": image, "model_id": "a/1", "iou_threshold": 0.5}).json(),
        *client.post(ROUTE, json={"image": [image]}).json(),
        client.post("/litter/3?overlap=30", content=image["value"]).json(),
        client.post("/litter/3", files={"file": can_jpeg}).json(),
    ]
    for found in map(sv.Detections.from_inference, answers):
        assert (found.xyxy == expected.xyxy).all() and (found.mask == expected.mask).all()
        assert list(found.class_id) == list(expected.class_id)
        assert list(found["class_name"]) == list(expected["class_name"])
        assert found.confidence == pytest.approx(expected.confidence, abs=1e-4)

    for prediction in answers[0]["predictions"]:
        del prediction["rle"]
    outlined = sv.Detections.from_inference(answers[0])
    assert np.diag(sv.mask_iou_batch(outlined.mask, expected.mask)).min() > 0.85


def test_roboflows_options_filter(client, can_result, image):
    first, second = can_result.objects
    between = (first.detection_confidence + second.detection_confidence) / 2
    absent = min(set(can_result.labels) - {first.label, second.label})
    answers = [
        client.post(ROUTE, json={"image": image, "confidence": between}),
        client.post(ROUTE, json={"image": image, "max_detections": 1}),
        client.post(f"/a/1?confidence={between * 100}", content=image["value"]),
        client.post(ROUTE, json={"image": image, "class_filter": [absent]}),
        client.post(f"/a/1?classes={absent}", content=image["value"]),
    ]
    assert [len(sv.Detections.from_inference(each.json())) for each in answers] == [1, 1, 1, 0, 0]
    best = client.post(ROUTE, json={"image": image, "confidence": "best"})
    assert len(best.json()["predictions"]) == 2


def test_any_model_id_stands_for_the_served_model(client):
    [model] = client.post("/model/add", json={"model_id": "litter/3"}).json()["models"]
    assert model == {"model_id": "litter/3", "task_type": "instance-segmentation"}


def test_a_url_or_a_pickle_is_refused(client):
    url = f"{client.base_url}/"
    for kind in "url", "numpy", "file":
        answer = client.post(ROUTE, json={"image": {"type": kind, "value": url}})
        assert answer.status_code == 400 and "base64" in answer.json()["message"]
    answer = client.post("/a/1", params={"image": url})
    assert answer.status_code == 422 and "no URL" in answer.json()["message"]
