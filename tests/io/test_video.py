"""Frames as a player shows them, from files and from web cameras on the loopback interface."""

import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest
from PIL import Image

from idrl import IdrlError
from idrl.io.video import Video


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_frame_is_turned_and_mirrored_as_its_file_says(tmp_path, turns, mirrored):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode()])
    [frame] = Video(str(tmp_path / "a.mp4")).open()
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    assert np.array_equal(frame.pixels > 128, shown > 128)


@contextmanager
def mjpeg_camera(jpeg, tls=None):
    """Gives its port. It sends six frames, a fifth of a second apart."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            for _ in range(6):
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(0.2)

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture
def jpeg(encode, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    return encode(Image.effect_noise((96, 64), 80).convert("RGB"))


def test_a_stream_without_timestamps_is_timed_by_arrival(jpeg):
    with mjpeg_camera(jpeg) as port:
        frames = list(Video(f"http://127.0.0.1:{port}/stream").open())
    assert len(frames) == 6
    assert frames[-1].time == pytest.approx(frames[-1].arrival - frames[0].arrival, abs=0.15)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_trusts_the_systems_authorities_and_no_others(jpeg, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out crt -subj /CN=localhost"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        tmp_path / "crt", tmp_path / "key"
    )
    with mjpeg_camera(jpeg, tls) as port:
        with pytest.raises(IdrlError, match="cannot open the https stream"):
            Video(f"https://localhost:{port}/stream").open()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "crt"))
        assert len(list(Video(f"https://localhost:{port}/stream").open())) == 6
