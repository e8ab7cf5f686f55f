import io
import os
import re
import subprocess
from base64 import b64decode

import pytest
from idrl.server import Settings
from PIL import Image

from idrl import IdrlError
from idrl.io.feedback import FeedbackStore

KEY = "a-long-review-key"
REVIEWER = {"X-Review-Key": KEY}
WRONG = "/v1/feedback?said=glass&label=metal&box=150,120,290,190"


def test_only_the_reviewer_sees_the_crop_and_a_full_store_drops_nothing(
    gated, street, encode, tmp_path
):
    exif = Image.Exif()
    exif[315] = "the photographer"
    photo, store = encode(street, exif=exif), FeedbackStore(tmp_path / "corrections.db")
    with gated(feedback=store.path, feedback_limit=2, review_key=KEY) as client:
        assert [client.post(WRONG, content=photo).status_code for _ in "abc"] == [200, 200, 507]
        assert client.get("/v1/review").status_code == 403
        assert client.post("/v1/review/1/accept", headers={"X-Review-Key": "a"}).status_code == 403
        first, _ = client.get("/v1/review", headers=REVIEWER).json()
        assert Image.open(io.BytesIO(b64decode(first["jpeg"]))).size == (168, 98)
        assert b"photographer" not in store.path.read_bytes() and not store.read("accepted")
        for change in "1/accept", "2/reject":
            assert client.post(f"/v1/review/{change}", headers=REVIEWER).is_success
        assert client.get("/v1/review", headers=REVIEWER).json() == []
        for query in "said=wood", "said=glass&label=wood", "said=glass&box=9,9,9999,99":
            assert client.post(f"/v1/feedback?{query}", content=photo).status_code == 422
    [accepted] = store.read("accepted").values()
    assert (accepted.label, accepted.box) == ("metal", (14, 14, 154, 84))


def test_corrections_are_off_until_there_is_a_store_and_a_key(client, street_jpeg, tmp_path):
    assert client.post(WRONG, content=street_jpeg).status_code == 404
    with pytest.raises(IdrlError, match="IDRL_REVIEW_KEY"):
        Settings(keys=[KEY], feedback=tmp_path / "a.db", review_key=KEY)


def test_another_programs_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("some notes " * 99)
    with pytest.raises(IdrlError, match="not a database"):
        FeedbackStore(path).create()
    assert path.read_text() == "some notes " * 99


def test_an_acknowledged_correction_survives_a_kill(idrl_command, connect, street_jpeg, tmp_path):
    command = [*idrl_command, "serve", "--port", "0", "--feedback", tmp_path / "a.db"]
    environment = os.environ | {"IDRL_REVIEW_KEY": KEY}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            with connect(re.search(r"http://[\d.:]+", server.stderr.readline())[0]) as client:
                assert client.post(WRONG, content=street_jpeg).json() == {"number": 1}
        finally:
            server.kill()
    assert list(FeedbackStore(tmp_path / "a.db").read("pending")) == [1]
