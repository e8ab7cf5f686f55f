"""The shipped model, and pictures made for the tests."""

import io
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image, ImageDraw, ImageFilter

from idrl import Pipeline

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def draw_street(size=(640, 480), cans=((150, 120, 290, 190), (400, 260, 470, 400)), seed=0):
    """Drink cans lying on asphalt."""
    grain = np.random.default_rng(seed).normal(105, 22, (size[1], size[0], 1)).clip(0, 255)
    street = Image.fromarray(grain.repeat(3, 2).astype(np.uint8)).filter(ImageFilter.BoxBlur(1))
    for number, (x0, y0, x1, y1) in enumerate(cans):
        long, short = max(x1 - x0, y1 - y0), min(x1 - x0, y1 - y0)
        can = Image.new("RGB", (long, short), "silver")
        pen = ImageDraw.Draw(can)
        pen.rectangle((long * 0.08, 0, long * 0.92, short), ("#d11a22", "#1446c8")[number % 2])
        pen.text((long / 2, short / 2), "Fizz", "white", anchor="mm", font_size=short * 0.6)
        shine = 0.55 + 0.6 * np.sin(np.linspace(0.3, 2.9, short))[:, None, None]
        can = Image.fromarray((np.asarray(can) * shine).clip(0, 255).astype(np.uint8))
        shape = Image.new("L", can.size)
        ImageDraw.Draw(shape).rounded_rectangle((0, 0, long - 1, short - 1), short / 5, 255)
        if x1 - x0 < y1 - y0:
            can, shape = (layer.transpose(Image.Transpose.ROTATE_90) for layer in (can, shape))
        street.paste(can, (x0, y0), shape)
    return street


@pytest.fixture(scope="session")
def make_street():
    return draw_street


@pytest.fixture(scope="session")
def street():
    return draw_street()


@pytest.fixture(scope="session")
def encode():
    def encode(image, format="JPEG", **options):
        buffer = io.BytesIO()
        image.save(buffer, format, **{"quality": 95} | options)
        return buffer.getvalue()

    return encode


@pytest.fixture(scope="session")
def street_jpeg(street, encode):
    return encode(street)


@pytest.fixture(scope="session")
def film():
    """Writes pictures as H.264."""

    def film(path, pictures, rotation=0, rate=30):
        import av

        with av.open(path, "w") as container:
            options = {"preset": "ultrafast", "crf": "12", "g": "10"}
            stream = container.add_stream("libx264", rate, options)
            stream.cctx.width, stream.cctx.height = pictures[0].size
            if rotation:
                stream.set_display_rotation(rotation)
            for picture in pictures:
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode())
        return path

    return film


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline.load()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real photos in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def toy_coco(tmp_path_factory):
    """Twelve small streets, each with a red and a blue can."""
    folder = tmp_path_factory.mktemp("toy")
    images, annotations = [], []
    for number in range(12):
        cans = (20 + number * 3, 30, 110 + number * 3, 75), (180, 60 + number * 4, 222, 190)
        draw_street((256, 224), cans, number).save(folder / f"{number}.jpg", quality=92)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 256, "height": 224})
        annotations += [
            {"id": 2 * number + kind, "image_id": number, "category_id": kind}
            | {
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
            }
            for kind, (x0, y0, x1, y1) in enumerate(cans)
        ]
    categories = [{"id": 0, "name": "red"}, {"id": 1, "name": "blue"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(document))
    return folder / "coco.json"


@pytest.fixture(scope="session")
def idrl_command():
    return [sys.executable, "-m", "idrl"]


@pytest.fixture(scope="session")
def idrl(idrl_command):
    """Runs the command in a process of its own."""

    def run(*arguments, status=0):
        done = subprocess.run([*idrl_command, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def loopback_ray():
    """A real Ray cluster of 2 CPUs. Put `.enter` before a command, and give it `.address`.

    Ray asks cloud metadata addresses when it starts, so it lives in a network namespace that has
    loopback alone.
    """
    ray = shutil.which("ray", path=Path(sys.executable).parent)
    if not ray or not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("needs Ray, unshare, nsenter and ip")
    isolated = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, for sockets
        (token := Path(folder, "token")).write_text(secrets.token_hex(16))
        env = "env", f"RAY_AUTH_TOKEN_PATH={token}", "RAY_USAGE_STATS_ENABLED=0"
        env += ("RAY_raylet_start_wait_time_s=100",)
        options = "--num-cpus=2 --num-gpus=0 --include-dashboard=false --node-ip-address=127.0.0.1"
        start = ray, "start", "--head", "--block", *options.split(), f"--temp-dir={folder}"
        with (log := Path(folder, "log")).open("w") as output:
            head = subprocess.Popen(
                [*isolated, *env, "PYTHONUNBUFFERED=1", *start, "--object-store-memory=100000000"],
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + 120
            while "Ray runtime started" not in log.read_text():
                assert head.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            enter = "nsenter", "-t", str(head.pid), "-U", "-n", "--preserve-credentials", *env
            yield SimpleNamespace(enter=[*enter], address="127.0.0.1:6379")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(head.pid, signal.SIGKILL)
            head.wait()
