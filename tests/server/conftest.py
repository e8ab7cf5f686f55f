"""Real servers on loopback: on the shipped model, and on networks that wait to be let through."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx2
import numpy as np
import pytest
import uvicorn
from idrl.server import Settings, create_app
from prometheus_client.parser import text_string_to_metric_families

from idrl import Limits, Pipeline


class Client(httpx2.Client):
    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def until_metric(self, name, value):
        self.until(lambda: self.metric(name) == value)

    def begin(self, body=b"", length=None, headers="", query=""):
        """A bare connection that has sent a request to /v1/detect, or the start of one."""
        link = socket.create_connection((self.base_url.host, self.base_url.port), 60)
        if "Transfer-Encoding" not in headers:
            headers += f"Content-Length: {len(body) if length is None else length}\r\n"
        head = f"POST /v1/detect{query} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n"
        link.sendall(head.encode() + body)
        return link

    def status(self, link):
        with link:
            return int(link.recv(12).split()[1])


class Gate:
    """A proposer that finds nothing, once it is open."""

    def __init__(self):
        self.open, self.calls = threading.Event(), 0

    def __call__(self, pixels):
        self.calls += 1
        assert self.open.wait(120)
        return {"features": pixels, "scores": np.zeros(0), "boxes": np.zeros((0, 4))}


@pytest.fixture(scope="session")
def connect():
    return lambda address: Client(base_url=address, timeout=120, trust_env=False)


@pytest.fixture(scope="session")
def serving(connect):
    @contextmanager
    def serving(pipeline, **settings):
        app = create_app(pipeline, Settings(**{"keys": [], "streams": 1} | settings))
        # As in `idrl serve`, a connection that was left open cannot hold the shutdown for ever.
        config = uvicorn.Config(
            app, port=0, http="h11", log_config=None, timeout_graceful_shutdown=5
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            with connect(
                "http://{}:{}".format(*server.servers[0].sockets[0].getsockname())
            ) as each:
                each.until(lambda: each.get("/readyz").is_success)
                yield each
        finally:
            server.should_exit = True
            thread.join(30)
        assert not thread.is_alive(), "the server did not shut down"

    return serving


@pytest.fixture(scope="session")
def client(serving, pipeline):
    with serving(Pipeline(pipeline.manifest, pipeline.networks, Limits(20, 3))) as client:
        yield client


@pytest.fixture
def gated(serving, pipeline):
    """A server of two workers, with `client.gate` in place of the model."""

    @contextmanager
    def gated(is_open=False, **settings):
        gate = Gate()
        if is_open:
            gate.open.set()
        networks = dict.fromkeys(pipeline.networks, gate)
        with serving(Pipeline(pipeline.manifest, networks), **settings) as client:
            client.gate = gate
            try:
                yield client
            finally:
                gate.open.set()

    return gated


@pytest.fixture(scope="session")
def can_jpeg(street, encode):
    """Small, so that it is quick."""
    return encode(street.resize((160, 120)))


@pytest.fixture(scope="session")
def can_result(pipeline, can_jpeg):
    result = pipeline.predict(can_jpeg)
    assert len(result.objects) == 2
    return result
