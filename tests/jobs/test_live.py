"""A camera on the loopback interface, which speaks just enough RTSP (RFC 2326)."""

import json
import socketserver
import struct
import subprocess
import sys
import threading
import time
from base64 import b64encode
from itertools import batched
from pathlib import Path
from subprocess import PIPE

import pytest

from idrl.cli.main import main
from idrl.io.live_video import LiveFeed
from idrl.io.video import Video

DESCRIPTION = "v=0\r\ns=belt\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\n"
PASSWORD = "hunter2"
ON_PATCHES = """
import runpy, sys
from idrl import Pipeline
from idrl.cli import count, main
shipped, patches = Pipeline.load(), runpy.run_path(sys.argv[1])["PatchPipeline"]
count.load_pipeline = lambda _: patches(shipped.manifest, shipped.networks)
sys.exit(main.main(sys.argv[2:]))
"""


class Camera(socketserver.StreamRequestHandler):
    """Sends the server's next clip over its `seconds` to a client who plays, and hangs up."""

    def handle(self):
        while lines := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
            method, headers = lines[0].split()[0], dict(line.split(": ", 1) for line in lines[1:])
            status, body = "200 OK", DESCRIPTION * (method == "DESCRIBE")
            if (
                headers.get("Authorization")
                != "Basic " + b64encode(f"admin:{PASSWORD}".encode()).decode()
            ):
                status, body = '401 Unauthorized\r\nWWW-Authenticate: Basic realm="belt"', ""
            elif not self.server.clips:
                self.server.spent()
                return
            transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n" * (method == "SETUP")
            self.wfile.write(
                f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n{transport}"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if method == "PLAY":
                return self.play(self.server.clips.pop(0))

    def play(self, clip):
        for number, payload in enumerate(batched(clip, 7 * 188, strict=False)):
            packet = struct.pack("!BBHII", 0x80, 33, number, 3000 * number, 1) + bytes(payload)
            self.wfile.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
            time.sleep(self.server.seconds * len(payload) / len(clip))


@pytest.fixture
def camera():
    with socketserver.TCPServer(("127.0.0.1", 0), Camera) as server:
        server.clips, server.seconds, server.spent = [], 0, lambda: None
        server.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{server.server_address[1]}/belt"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.fixture
def clip(belt, film, tmp_path):
    def clip(colour, frames):
        pictures = belt((colour, (30, 20), [(70 + 2 * n, 80) for n in range(frames)]))
        return film(tmp_path / "clip.ts", pictures).read_bytes()

    return clip


def test_a_count_goes_on_after_a_break_and_ends_with_its_totals(camera, clip):
    camera.clips, camera.seconds = [clip("red", 75), clip("lime", 75)], 2.5
    command = sys.executable, "-c", ON_PATCHES, Path(__file__).with_name("conftest.py")
    arguments = "count", camera.url, "--line", "160,0,160,160"
    with subprocess.Popen([*command, *arguments], stdout=PIPE, stderr=PIPE, text=True) as job:

        def end_once():
            camera.spent = lambda: None
            job.terminate()

        camera.spent = end_once
        output, log = job.communicate()
    assert job.returncode == 0, log
    assert json.loads(output.splitlines()[-1])["counts"] == {"metal": 1, "glass": 1}
    assert "reconnecting" in log and PASSWORD not in output + log


def test_a_slow_reader_gets_the_newest_second(camera, clip):
    camera.clips, camera.spent = [clip("red", 150)], (spent := threading.Event()).set
    video = Video(camera.url)
    runs = LiveFeed(video).runs(video.open(), 0, threading.Event())
    early = next(runs)
    assert spent.wait(30)
    late = early if early[-1].time > 4.7 else next(runs)
    runs.close()
    assert len(late) == 30 and late[-1].time > 4.7


def test_a_refused_password_is_not_repeated(camera, patches, monkeypatch, capfd):
    monkeypatch.setattr("idrl.cli.count.load_pipeline", lambda _: patches)
    url = camera.url.replace(PASSWORD, "hunter3") + "?password=hunter3"
    assert main(["count", url, "--line", "160,0,160,160"]) == 1
    assert "401" in (log := capfd.readouterr().err) and "hunter3" not in log
