"""`idrl serve` in a process of its own: its log, its signals and its refusals."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from idrl.server import Settings, serve

from idrl import IdrlError

KEY = "s3cret-key"
STUCK = """
import threading
from idrl.inference.model_folder import *
from idrl import Pipeline
from idrl.server import Settings, serve
networks = dict.fromkeys(DETECTOR_GRAPHS + CLASSIFIER_GRAPHS, lambda **_: threading.Event().wait())
pipeline = Pipeline(ModelFolder.open().manifest, networks)
serve(pipeline, "127.0.0.1", 0, Settings(deadline=0.5, stuck_after=0.5))
"""


@contextmanager
def started(connect, *command):
    environment = os.environ | {"IDRL_API_KEYS": f"other,{KEY}"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            with connect(re.search(r"http://\S+", process.stderr.readline())[0]) as client:
                client.headers["X-API-Key"] = KEY
                yield process, client
        finally:
            process.kill()


def test_sigterm_finishes_what_was_accepted_and_the_log_holds_no_secret(
    connect, idrl_command, can_jpeg
):
    with started(connect, *idrl_command, "serve", "--port", "0", "--queue", "1") as (
        server,
        client,
    ):
        named = {"X-Request-ID": "trace-1"}
        failed = client.post(f"/v1/detect?api_key={KEY}", headers=named, files={"file": (KEY, b"")})
        assert failed.headers["x-request-id"] == "trace-1"
        lost = client.get(f"/{KEY}?key={KEY}", headers={"X-Request-ID": 'a" b'})

        link = client.begin(can_jpeg[:100], len(can_jpeg), query=f"?api_key={KEY}")
        client.until_metric("idrl_upload_bytes", 100)
        server.send_signal(signal.SIGTERM)

        def refuses_connections():
            try:
                client.begin().close()
            except ConnectionError:
                return True

        client.until(refuses_connections)
        link.sendall(can_jpeg[100:])
        assert client.status(link) == 200
        log = server.stderr.read()
        assert server.wait() == 0 and KEY not in log

    first, second, *_, last = lines = [json.loads(line) for line in log.splitlines()]
    assert {line["level"] for line in lines} == {"INFO"}
    expected = {"request_id": "trace-1", "route": "/v1/detect", "error": "empty_file", "key": 2}
    assert expected.items() <= first.items()
    assert second["request_id"] == lost.headers["x-request-id"] != 'a" b'
    assert last["status"] == 200


def test_neither_an_unread_log_nor_a_stuck_inference_holds_the_server(connect, can_jpeg):
    with started(connect, sys.executable, "-c", STUCK) as (server, client):
        for _ in range(400):  # more lines than a pipe holds
            assert client.get("/absent").status_code == 404
        assert client.post("/v1/detect", content=can_jpeg).status_code == 504
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 1


def test_another_address_needs_a_key_or_the_public_flag(pipeline):
    with pytest.raises(IdrlError, match=r"IDRL_API_KEYS.*--public"):
        serve(pipeline, "0.0.0.0", 0, Settings(keys=[]))


def test_a_taken_port_is_named(client, pipeline):
    with pytest.raises(IdrlError, match="in use"):
        serve(pipeline, "127.0.0.1", client.base_url.port)
