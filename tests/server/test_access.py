"""Keys, rates, hosts and origins."""

import base64
from unittest.mock import MagicMock

import pytest
from idrl.server import Settings
from opentelemetry import trace

from idrl import IdrlError

SITE = "https://maps.example.org"


def test_a_key_is_needed_for_all_but_the_probes_and_pages(gated, pipeline, can_jpeg):
    with gated(is_open=True, keys=["first", "sécond"]) as client:
        described = client.get("/openapi.json").json()["paths"]
        open_paths = set()
        for path, methods in described.items():
            [(method, operation)] = methods.items()
            image = {"type": "base64", "value": ""}
            response = client.request(
                method,
                path.format(
                    name="idrl", version=pipeline.manifest.name if "v2" in path else 1, project="p"
                ),
                json={"model_id": "p/1", "image": image, "api_key": "firs"},
                headers={"Authorization": "Bearer first2"},
            )
            assert (response.status_code == 401) == ("security" in operation)
            if response.status_code != 401:
                open_paths.add(path.rpartition("/")[2])
        assert open_paths == {"healthz", "readyz", "live", "ready"}
        assert client.status(client.begin(length=1000)) == 401

        for way in [
            {"headers": {"Authorization": "bearer first", "Host": "waste.example.org"}},
            {"headers": {"X-API-Key": "first"}},
            {"params": {"api_key": "sécond", "mask": "none"}},
        ]:
            assert client.post("/v1/detect", content=can_jpeg, **way).is_success


def test_each_key_has_its_own_rate_wherever_it_is_sent(gated, can_jpeg):
    image = {"type": "base64", "value": base64.b64encode(can_jpeg).decode()}
    with gated(is_open=True, keys=["a", "b"], rate_limit="2/hour") as client:

        def in_body(key):
            return client.post(
                "/infer/instance_segmentation", json={"image": image, "api_key": key}
            )

        def in_query(key):
            return client.post("/v1/detect", params={"api_key": key}, content=can_jpeg)

        answers = [in_body("a"), in_query("a"), in_body("a"), in_query("a"), in_query("b")]
        assert [answer.status_code for answer in answers] == [200, 200, 429, 429, 200]
        assert 3000 < int(answers[2].headers["retry-after"]) <= 3600
        assert client.get("/metrics?api_key=a").is_success


def test_requests_whose_key_is_still_unread_leave_room_for_others(gated, can_jpeg):
    with gated(keys=["a"], queue=2) as client:
        links = [client.begin(can_jpeg, query="?api_key=a") for _ in range(2)]
        client.until(lambda: client.gate.calls == 2)
        assert client.post("/infer/instance_segmentation", json={}).status_code == 503
        links.append(client.begin(can_jpeg, query="?api_key=a"))
        client.gate.open.set()
        assert list(map(client.status, links)) == [200] * 3


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": SITE}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_key_other_sites_pages_are_turned_away(client, headers, status):
    response = client.get("/v2", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_a_key_in_the_query_reaches_no_tracer(gated, monkeypatch):
    monkeypatch.setattr(trace, "get_tracer_provider", provider := MagicMock())
    with gated(keys=["hidden"]) as client:
        assert client.get("/v2?api_key=hidden").is_success
    assert "hidden" not in str(provider.mock_calls)


def test_listed_hosts_and_origins_are_let_in(gated):
    with gated(allow_host=["Waste.example.org"], allow_origin=[SITE]) as client:
        assert client.get("/", headers={"Host": "waste.example.org:443"}).is_success
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-a"}
        assert client.options("/v1/detect", headers={"Origin": SITE} | asking).is_success
        failed = client.post("/v1/detect", headers={"Origin": SITE})
        assert (failed.status_code, failed.headers["access-control-allow-origin"]) == (400, SITE)
        assert client.post("/v1/detect", headers={"Origin": f"{SITE}.example"}).status_code == 403


@pytest.mark.parametrize(
    "wrong",
    [
        {"queue": -1},
        {"streams": 0},
        {"deadline": float("nan")},
        {"stuck_after": 0},
        {"rate_limit": "often"},
        {"rate_limit": "10/second;100/hour"},
        {"allow_host": ["example.org:80"]},
        {"allow_origin": [f"{SITE}/"]},
        {"allow_origin": ["http://["]},
    ],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(IdrlError, match=next(iter(wrong)).replace("_", "-")):
        Settings(**wrong)


def test_keys_come_from_the_environment_and_cannot_be_blank(monkeypatch):
    monkeypatch.setenv("IDRL_API_KEYS", "one, two\n")
    assert Settings().keys == ["one", "two"] and "two" not in repr(Settings())
    monkeypatch.setenv("IDRL_API_KEYS", " ")
    with pytest.raises(IdrlError, match="empty"):
        Settings()
