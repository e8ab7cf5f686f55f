"""A real server in a process of its own, on loopback."""

import base64
import re
import signal
import socket
import subprocess
import time

import httpx2
import pytest


@pytest.fixture(scope="module")
def client(idrl_command):
    command = [*idrl_command, "serve", "--port", "0", "--max-mebibytes", "3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with httpx2.Client(base_url=address, timeout=120, trust_env=False) as client:
                assert client.get("/healthz").status_code == 200
                deadline = time.monotonic() + 120
                while (ready := client.get("/readyz")).status_code == 503:
                    assert "being compiled" in ready.text and time.monotonic() < deadline
                    time.sleep(0.2)
                assert ready.json()["status"] == "ready"
                yield client
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stderr.read() == "" and server.wait() == 0


def test_every_way_to_send_a_photo_gives_the_pipelines_answer(client, pipeline, street_jpeg):
    wrapped = base64.encodebytes(street_jpeg).decode()
    ways = [
        {"content": street_jpeg},
        {"content": street_jpeg, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": iter([street_jpeg[:999], street_jpeg[999:]])},
        {"json": {"image": wrapped}},
        {"json": {"image": "data:image/jpeg;base64," + wrapped.replace("\n", "")}},
    ]
    expected = pipeline.predict(street_jpeg).to_dict()
    assert [client.post("/v1/detect", **way).json() for way in ways] == [expected] * len(ways)
    uploaded = client.post("/v1/detect", files={"file": ("é <b>.jpg", street_jpeg)}).json()
    assert uploaded == expected | {"source": "é <b>.jpg"}


def test_options_and_classify_reach_the_pipeline(client, pipeline, street_jpeg):
    options = {"profile": "fast", "mask": "polygons", "min_detection": 0.3, "labels": "metal,trash"}
    answer = client.post("/v1/detect", params=options, content=street_jpeg).json()
    assert answer == pipeline.predict(street_jpeg, **options).to_dict()
    answer = client.post("/v1/classify", content=street_jpeg).json()
    assert answer == pipeline.classify(street_jpeg).to_dict()


@pytest.mark.parametrize(
    ("request_", "status", "code"),
    [
        ({}, 400, "empty_file"),
        ({"content": b"%PDF-1.7"}, 415, "not_a_photo"),
        (
            {"content": b"\xff\xd8", "headers": {"content-type": "application/json"}},
            400,
            "bad_request",
        ),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, "bad_request"),
        ({"json": {"image": "http://127.0.0.1/a.jpg"}}, 400, "bad_request"),
        ({"json": {"image": "/srv/a.jpg"}}, 400, "bad_request"),
        ({"json": [1]}, 400, "bad_request"),
        ({"files": {"photo": b"x"}}, 400, "bad_request"),
        ({"files": {"file": b"x"}, "data": {"profile": "fast"}}, 400, "bad_request"),
        ({"params": {"min_detection": "NaN"}}, 422, "bad_option"),
        ({"params": {"min_detectoin": "0.5"}}, 422, "bad_option"),
        ({"params": {"labels": "tin"}}, 422, "bad_option"),
    ],
)
def test_a_bad_request_gets_its_cause(client, request_, status, code):
    response = client.post("/v1/detect", **request_)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_a_chunked_body_is_refused_as_it_passes_the_limit(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), 30) as connection:
        connection.sendall(b"POST /v1/detect HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Transfer-Encoding: chunked\r\n\r\n")
        connection.sendall((b"10000\r\n" + bytes(0x10000) + b"\r\n") * 50)  # and it never ends
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_stalled_upload_holds_nobody_up(client, street_jpeg):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as stalled:
        stalled.sendall(
            b"POST /v1/detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nx"
        )
        assert client.post("/v1/detect", content=street_jpeg).status_code == 200


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_everything_from_this_server(client, page):
    links = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', client.get(page).text)
    assert len(links) >= 2 and not any("//" in link for link in links)
    assert all(client.get(link).status_code == 200 for link in links)


def test_openapi_describes_the_result(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert "detection_confidence" in schemas["ObjectJson"]["required"]


def test_a_taken_port_is_one_line(client, idrl):
    assert "in use" in idrl("serve", "--port", client.base_url.port, status=1).stderr
