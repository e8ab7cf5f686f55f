import json
import logging
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPWMPin
from PIL import Image

from idrl.bins.scheme import Scheme
from idrl.cli.main import main
from idrl.jobs.hooks import web_hook

COLOURS = ["red", "blue"] * 5


@pytest.fixture(scope="module")
def tray(film, tmp_path_factory):
    """Each item slides in, rests, is nudged, rests and slides out, as the light fades."""
    rng, pictures = np.random.default_rng(0), []
    path = [*[-99] * 10, 0, 20, 40, 60, *[70] * 10, *[80] * 10, 100, 120, 140]
    for number, (colour, x) in enumerate((colour, x) for colour in COLOURS for x in path):
        picture = Image.new("RGB", (160, 120), "grey")
        picture.paste(colour, (x, 40, x + 30, 80))
        seen = np.asarray(picture) * (1 - number / 1500) + rng.normal(0, 4, (120, 160, 3))
        pictures.append(Image.fromarray(seen.clip(0, 255).astype(np.uint8)))
    return str(film(tmp_path_factory.mktemp("tray") / "tray.mp4", pictures, rate=10))


@pytest.fixture(autouse=True)
def sorting(patches, monkeypatch):
    pipeline = type(patches)(patches.manifest, patches.networks, scheme=Scheme.read("recycling"))
    monkeypatch.setattr("idrl.cli.watch.load_pipeline", lambda _: pipeline)


def test_each_item_calls_the_command_and_the_webhook_once(tray, capfd):
    posted = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(500)

    command = f"{sys.executable} -I -c 'import sys; print(\"told\", sys.argv[1:])'"
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        address = f"http://127.0.0.1:{server.server_port}/secret"
        status = main(["watch", tray, "--run", command, "--webhook", address])
        server.shutdown()
    output = capfd.readouterr()
    events = [json.loads(line) for line in output.out.splitlines()]
    assert status == 0 and events == posted
    assert [event["bin"] for event in events] == ["Recycling", "General waste"] * 5
    assert output.err.count("told ['General waste']") == 5
    assert output.err.count("idrl: --webhook failed") == 10


def test_a_recording_that_was_cut_short_says_so(film, street, tmp_path):
    pictures = [street.resize((160, 120)).rotate(turn) for turn in range(30)]
    content = (video := film(tmp_path / "tray.mkv", pictures, rate=5)).read_bytes()
    video.write_bytes(content[: len(content) * 3 // 5])
    assert main(["watch", str(video)]) == 3


def test_a_redirected_webhook_is_a_failure(caplog):
    asked = []

    class Moved(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(301)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    logging.getLogger("idrl.jobs.hooks").addHandler(caplog.handler)
    with HTTPServer(("127.0.0.1", 0), Moved) as server:
        threading.Thread(target=server.handle_request).start()
        web_hook(f"http://127.0.0.1:{server.server_port}/müll?a=%20")({"bin": "Blue"})
    logging.getLogger("idrl.jobs.hooks").removeHandler(caplog.handler)
    assert asked == ["/m%C3%BCll?a=%20"] and "failed: Moved Permanently" in caplog.text


@pytest.mark.parametrize(
    "wrong", [["--run", "no-such-program"], ["--webhook", "file:///a"], ["--webhook", "http://["]]
)
def test_a_hook_that_cannot_work_is_refused_at_once(tray, wrong):
    assert main(["watch", tray, *wrong]) == 2


@pytest.mark.filterwarnings("ignore::gpiozero.PWMSoftwareFallback")
def test_the_servo_tips_each_way_and_returns(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory(pin_class=MockPWMPin))
    tip = runpy.run_path(Path(__file__).parents[2] / "examples" / "servo.py")["tip"]
    for name, milliseconds in ("Recycling", 7 / 6), ("General waste", 11 / 6):
        (pin := Device.pin_factory.pin(18)).clear_states()
        tip(name, seconds=0)
        pulses = [20 * each.state for each in pin.states if each.state]
        assert pulses == pytest.approx([1.5, milliseconds, 1.5])
