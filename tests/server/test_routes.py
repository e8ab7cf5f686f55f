"""idrl's own routes, on the shipped model."""

import base64
import gzip
import io
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from idrl.io.photos import read_photo
from idrl.reports.overlay import overlay_jpeg

JSON = {"content-type": "application/json"}
FORM = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nx\r\n'


def test_every_way_to_send_a_photo_gives_the_pipelines_answer(client, can_result, can_jpeg):
    wrapped = base64.encodebytes(can_jpeg).decode()
    ways = [
        {"content": can_jpeg},
        {"content": can_jpeg, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": iter([can_jpeg[:999], can_jpeg[999:]])},
        {"json": {"image": wrapped}},
        {"json": {"image": "data:image/jpeg;base64," + wrapped.replace("\n", "").rstrip("=")}},
    ]
    expected = can_result.to_dict()
    assert [client.post("/v1/detect", **way).json() for way in ways] == [expected] * len(ways)
    uploaded = client.post("/v1/detect", files={"file": ("é <b>.jpg", can_jpeg)}).json()
    assert uploaded == expected | {"source": "é <b>.jpg"}


def test_options_and_classify_reach_the_pipeline(client, pipeline, can_jpeg):
    options = {"profile": "fast", "mask": "polygons", "min_detection": 0.3, "labels": "metal,trash"}
    answer = client.post("/v1/detect", params=options, content=can_jpeg).json()
    assert answer == pipeline.predict(can_jpeg, **options).to_dict()
    answer = client.post("/v1/classify", content=can_jpeg).json()
    assert answer == pipeline.classify(can_jpeg).to_dict()


def test_labels_can_be_repeated(client, pipeline, can_result, can_jpeg):
    found = [each.label for each in can_result.objects]
    absent = [label for label in pipeline.manifest.labels if label not in found]
    for labels, count in (absent, 0), ([*found, absent[0]], 2):
        answer = client.post("/v1/detect", params={"labels": labels}, content=can_jpeg).json()
        assert len(answer["objects"]) == count


def test_the_overlay_takes_the_place_of_the_json(client, can_result, can_jpeg):
    response = client.post("/v1/detect?format=overlay", content=can_jpeg)
    assert response.headers["content-type"] == "image/jpeg"
    assert response.content == overlay_jpeg(read_photo(can_jpeg), can_result.objects)


def test_each_photo_of_a_batch_has_its_own_outcome(client, can_result, can_jpeg):
    photos = {"a": can_jpeg, "b": b"%PDF", "c": bytes(3 * 2**20 + 1), "d": can_jpeg}
    files = [("file", pair) for pair in photos.items()]
    first, pdf, large, last = client.post("/v1/detect/batch", files=files).json()["results"]
    assert [first, last] == [can_result.to_dict() | {"source": name} for name in "ad"]
    assert (pdf["source"], pdf["error"]["code"]) == ("b", "not_a_photo")
    assert (large["source"], large["error"]["code"]) == ("c", "too_large")

    images = ["?", base64.b64encode(can_jpeg).decode()]
    bad, good = client.post("/v1/detect/batch", json={"images": images}).json()["results"]
    assert bad["error"]["code"] == "bad_request" and good == can_result.to_dict()


@pytest.mark.parametrize(
    ("request_", "status", "code", "cause"),
    [
        ({}, 400, "empty_file", "empty"),
        ({"content": b"%PDF-1.7"}, 415, "not_a_photo", "JPEG"),
        ({"content": b"\xff\xd8", "headers": JSON}, 400, "bad_request", "not JSON"),
        ({"content": b'{"image": "\\ud800', "headers": JSON}, 400, "bad_request", "Invalid JSON"),
        ({"content": b"[" * 5000, "headers": JSON}, 400, "bad_request", "Invalid JSON"),
        ({"json": {"image": [[]] * 9000}}, 413, "too_large", "values"),
        ({"json": {"image": "http://127.0.0.1/a.jpg"}}, 400, "bad_request", "no URL"),
        ({"json": {"image": "/srv/a.jpg"}}, 400, "bad_request", "or path"),
        ({"json": {"image": "AAAA", "profile": "fast"}}, 400, "bad_request", "query string"),
        ({"content": b'{"image": "AAAA"}'}, 400, "bad_request", "application/json"),
        ({"json": [1]}, 400, "bad_request", "object"),
        ({"headers": {"content-type": "multipart/form-data"}}, 400, "bad_request", "boundary"),
        ({"content": PART, "headers": FORM}, 400, "bad_request", "cut short"),
        ({"content": PART * 2 + b"--b--", "headers": FORM}, 400, "bad_request", "batch"),
        ({"files": {"photo": b"x"}}, 400, "bad_request", '"file"'),
        ({"files": {"file": b"x"}, "data": {"mask": "none"}}, 400, "bad_request", "query string"),
        (
            {"content": gzip.compress(b"x"), "headers": {"content-encoding": "gzip"}},
            400,
            "bad_request",
            "Content-Encoding",
        ),
        ({"params": {"min_detection": "NaN"}}, 422, "bad_option", "min_detection"),
        ({"params": {"min_detectoin": "0.5"}}, 422, "bad_option", "min_detectoin"),
        ({"params": {"labels": "tin"}}, 422, "bad_option", "tin"),
        ({"url": "/v1/detcet"}, 404, "not_found", "Not Found"),
        ({"url": "/healthz"}, 405, "bad_request", "Not Allowed"),
        ({"url": "/v1/detect/batch", "content": b"x"}, 400, "bad_request", "repeats"),
        ({"url": "/v1/detect/batch", "json": {"images": []}}, 400, "bad_request", "1 to 32"),
        ({"url": "/v1/detect/batch", "files": [("file", b"x")] * 33}, 400, "bad_request", "to 32"),
    ],
)
def test_a_bad_request_gets_its_cause(client, request_, status, code, cause):
    response = client.post(**{"url": "/v1/detect"} | request_)
    error = response.json()["error"]
    assert (response.status_code, error["code"]) == (status, code) and cause in error["message"]


def test_too_many_pixels_are_refused_from_the_header(client):
    Image.new("1", (5000, 5000)).save(file := io.BytesIO(), "PNG")
    answer = client.post("/v1/detect", files={"file": ("wide.png", file.getvalue()[:100])}).json()
    assert (answer["source"], answer["error"]["code"]) == ("wide.png", "too_large")


def test_a_large_form_never_touches_the_disk(client, can_jpeg, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert client.post("/v1/detect", files={"file": can_jpeg + bytes(2**21)}).is_success


def test_concurrent_answers_equal_the_serial_ones(client, street, encode):
    photos = [encode(street.rotate(turn).resize((160, 120))) for turn in (0, 10, 20, 180)]

    def post(photo):
        return client.post("/v1/detect", content=photo).json()["objects"]

    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(post, photos * 2))
    assert together == list(map(post, photos)) * 2 and len(set(map(str, together))) == 4


def test_metrics_count_labels_reviews_and_stages(client, can_result, can_jpeg):
    found = can_result.objects[0]
    kind = {"label": found.label, "needs_review": str(found.needs_review).lower()}
    alike = sum(
        (each.label, each.needs_review) == (found.label, found.needs_review)
        for each in can_result.objects
    )
    stages = "upload", "queue", "parse", "pixels", "proposer", "mask_head", "glance", "encode"

    def read():
        return [
            client.metric("idrl_objects_total", **kind),
            client.metric("idrl_photos_total"),
            client.metric("idrl_requests_total", route="/v1/detect", status="200"),
            *(client.metric("idrl_stage_seconds_count", stage=stage) for stage in stages),
        ]

    before = read()
    client.post("/v1/detect", content=can_jpeg)
    assert [new - old for new, old in zip(read(), before, strict=True)] == [alike] + [1] * 10


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_everything_from_this_server(client, page):
    links = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', client.get(page).text)
    assert len(links) >= 2 and not any("//" in link for link in links)
    assert all(client.get(link).status_code == 200 for link in links)
