"""Admission, the queue and deadlines, with a gate in place of the model."""

import gc
import tracemalloc
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest
from idrl.server import memory, pacing, service
from PIL import Image

from idrl.inference.runtimes import choose_runtime


def test_a_full_queue_refuses_before_the_body_and_recovers(gated, can_jpeg):
    with gated(queue=1) as client:
        accepted = [client.begin(can_jpeg) for _ in range(3)]
        client.until_metric("idrl_queue_waiting", 1)
        assert client.status(client.begin(length=1000)) == 503
        refused = client.post("/v1/detect", content=can_jpeg)
        assert refused.json()["error"]["code"] == "overloaded" and refused.headers["retry-after"]
        assert client.get("/healthz").is_success
        client.gate.open.set()
        assert list(map(client.status, accepted)) == [200] * 3
        assert client.post("/v1/detect", content=can_jpeg).is_success


def test_uploads_share_a_budget_of_bytes(gated, can_jpeg, monkeypatch):
    monkeypatch.setattr(service, "_LARGEST_UPLOADS", 1 / 64)  # one mebibyte
    with gated(is_open=True) as client:
        with client.begin(bytes(700_000), length=800_000):
            client.until_metric("idrl_upload_bytes", 700_000)
            assert client.status(client.begin(length=400_000)) == 503
            assert client.post("/v1/detect", content=iter([bytes(400_000)])).status_code == 503
            assert client.post("/v1/detect", content=can_jpeg).is_success
        client.until_metric("idrl_upload_bytes", 0)


def test_large_photos_are_decoded_one_at_a_time(gated, encode, monkeypatch):
    monkeypatch.setattr(service, "_PIXELS_A_WORKER", 5000)
    photo = encode(Image.new("RGB", (200, 200)))
    with gated(deadline=1) as client:
        links = [client.begin(photo) for _ in range(2)]
        assert list(map(client.status, links)) == [504, 504] and client.gate.calls == 1
        client.until_metric("idrl_queue_running", 1)


def test_a_chunked_body_is_refused_as_it_passes_the_limit(client):
    endless = (b"10000\r\n" + bytes(0x10000) + b"\r\n") * 50
    assert client.status(client.begin(endless, headers="Transfer-Encoding: chunked\r\n")) == 413


def test_a_client_that_reads_only_after_sending_still_gets_its_refusal(client):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413") as caught:
        direct.open(f"{client.base_url}/v1/detect", bytes(30_000_000))
    caught.value.close()


def test_slow_uploads_hold_no_room(gated, can_jpeg):
    with gated(is_open=True, queue=0) as client, ExitStack() as links:
        for _ in range(20):
            links.enter_context(client.begin(b"x", length=60_000_000))
        client.until_metric("idrl_upload_bytes", 20)
        assert client.post("/v1/detect", content=can_jpeg).is_success


def test_a_stalled_upload_is_dropped(client, monkeypatch):
    monkeypatch.setattr(pacing, "_GRACE_SECONDS", 0.1)
    with client.begin(b"x", length=99) as link, link.makefile("rb") as answer:
        assert b"slow_upload" in answer.read()  # which returns once the server has closed


def test_the_work_of_a_client_that_hangs_up_is_dropped(gated, can_jpeg, encode):
    tiled = encode(Image.new("RGB", (1600, 1200)))
    with gated() as client:
        links = [client.begin(tiled, query="?profile=thorough") for _ in range(2)]
        client.until(lambda: client.gate.calls == 2)
        links.append(client.begin(can_jpeg))
        client.until_metric("idrl_queue_waiting", 1)
        for link in links:
            link.close()
        client.until(lambda: client.metric("idrl_requests_total", status="499") == 3)
        client.gate.open.set()
        client.until_metric("idrl_queue_running", 0)
        assert client.gate.calls == 2 and client.metric("idrl_queue_waiting") == 0


def test_the_deadline_ends_running_and_waiting_requests(gated, can_jpeg):
    with gated(deadline=1) as client:
        links = [client.begin(can_jpeg) for _ in range(3)]
        assert sorted(map(client.status, links)) == [503, 504, 504]
        assert client.get("/healthz").is_success


def test_a_stuck_inference_fails_the_probes_until_it_ends(gated, can_jpeg):
    with gated(stuck_after=0.2) as client:
        link = client.begin(can_jpeg)
        client.until(lambda: client.get("/healthz").status_code == 503)
        assert "stuck" in client.get("/readyz").text
        assert client.get("/v2/health/live").status_code == 503
        client.gate.open.set()
        assert client.status(link) == 200 and client.get("/healthz").is_success


def test_a_fault_is_a_500_in_the_usual_shape_and_frees_its_worker(gated, can_jpeg, caplog):
    page = {"Origin": "https://city.example"}
    with gated(allow_origin=[page["Origin"]]) as client:
        gate, client.gate.open = client.gate.open, None
        answers = [client.post("/v1/detect", content=can_jpeg, headers=page) for _ in range(3)]
        client.gate.open = gate
    assert [answer.json()["error"]["code"] for answer in answers] == ["internal"] * 3
    assert answers[0].headers["access-control-allow-origin"] == page["Origin"]
    assert caplog.records[-1].request_id == answers[-1].headers["x-request-id"]


def test_buffers_are_released_only_after_an_outsized_call(client, can_jpeg, monkeypatch):
    released = []
    monkeypatch.setattr(
        choose_runtime("auto"), "release_buffers", lambda self: released.append(self)
    )
    monkeypatch.setattr(memory, "_USUAL_BOXES", 1)
    assert client.post("/v1/classify", content=can_jpeg).is_success and not released
    assert client.post("/v1/detect", content=can_jpeg).is_success and released


def test_no_upload_waits_for_the_garbage_collector(gated, can_jpeg):
    photo = can_jpeg + bytes(4_000_000)
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + photo
    kind = "Content-Type: multipart/form-data; boundary=b\r\n"
    with gated(deadline=1) as client:
        gc.disable()
        tracemalloc.start()
        try:
            assert client.status(client.begin(form, headers=kind)) == 400
            assert client.status(client.begin(photo[9:])) == 415
            assert client.status(client.begin(form + b"\r\n--b--", headers=kind)) == 504
            with client.begin(photo), client.begin(photo):
                client.until_metric("idrl_queue_waiting", 1)
            client.until_metric("idrl_queue_waiting", 0)
            client.gate.open.set()
            client.until_metric("idrl_queue_running", 0)
            held = max(trace.size for trace in tracemalloc.take_snapshot().traces)
        finally:
            tracemalloc.stop()
            gc.enable()
    assert held < 1_000_000
