"""The folder job on a real Ray cluster and a real S3 server, in a loopback-only namespace."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from idrl.core.options import Options
from idrl.io.stores import list_photos
from idrl.jobs.analysis import Analysis

RUNTIME = "--runtime=onnxruntime"
SECRET = "hunter2/hunter2"
URL = "s3://surveyor:hunter2%2Fhunter2@survey/may?endpoint_override=127.0.0.1:8333&scheme=http"
UPLOAD = """
import sys
from pyarrow import fs
files, root = fs.FileSystem.from_uri(sys.argv[2] + "&allow_bucket_creation=true")
files.create_dir(root + "/b")
fs.copy_files(sys.argv[1], root, destination_filesystem=files)
"""


@pytest.fixture(scope="module")
def photos(tmp_path_factory, make_street):
    (folder := tmp_path_factory.mktemp("photos")).joinpath("b").mkdir()
    for number in range(6):
        make_street((128, 96), [(20, 30, 90, 64)], number).save(folder / "b" / f"é {number}.jpg")
    (folder / "broken.jpg").write_text("<html>")
    (folder / "._clutter.jpg").write_text("")
    return folder


@pytest.fixture(scope="module")
def expected(photos, shipped):
    store, stamps = list_photos([str(photos)], skip=Path("none"))
    return undated(Analysis(shipped, Options()).record(store, task) for task in stamps.items())


@pytest.fixture(scope="module")
def bucket(loopback_ray, photos, tmp_path_factory):
    """SeaweedFS shares Ray's namespace: S3 clients too may ask cloud metadata addresses."""
    if not (weed := shutil.which("weed")):
        pytest.skip("needs SeaweedFS's `weed`, which conda-forge has as seaweedfs")
    folder = tmp_path_factory.mktemp("s3")
    keys = "env", "AWS_ACCESS_KEY_ID=surveyor", f"AWS_SECRET_ACCESS_KEY={SECRET}"
    options = "-ip=127.0.0.1 -admin.ui=false -webdav=false -master.telemetry=false"
    with (log := folder / "log").open("w") as output:
        server = subprocess.Popen(
            [*loopback_ray.enter, *keys, weed, "mini", f"-dir={folder}", *options.split()],
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        while "ready to use" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        subprocess.run([*loopback_ray.enter, sys.executable, "-c", UPLOAD, photos, URL], check=True)
        yield URL
    finally:
        server.kill()
        server.wait()


def undated(records):
    return sorted(
        (record | {"file": record.get("file", {}) | {"modified_ns": 0}} for record in records),
        key=lambda record: record["source"],
    )


def results(out):
    return undated(map(json.loads, (out / "results.jsonl").read_text().splitlines()))


def workers(cluster):
    """The ids of the job's worker processes in this cluster's own namespace."""
    namespace = Path(f"/proc/{cluster.enter[2]}/ns/net").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            ours = (process / "ns/net").readlink() == namespace
            if ours and (process / "cmdline").read_bytes().startswith(b"ray::_Host.run"):
                yield int(process.name)


def test_ray_gives_the_same_results_though_a_worker_is_killed(
    loopback_ray, idrl_command, photos, expected, tmp_path
):
    arguments = "predict", photos, "--out", tmp_path, "--ray", loopback_ray.address, RUNTIME
    with subprocess.Popen([*loopback_ray.enter, *idrl_command, *arguments]) as job:
        while not (busy := list(workers(loopback_ray))):
            assert job.poll() is None
            time.sleep(0.05)
        os.kill(busy[0], signal.SIGKILL)
    assert job.returncode == 3 and results(tmp_path) == expected
    assert any(record.get("objects") for record in expected)


def test_a_bucket_gives_the_same_results_and_keeps_its_secret(
    loopback_ray, idrl_command, bucket, expected, tmp_path
):
    def predict(url, *arguments, status):
        command = [*loopback_ray.enter, *idrl_command, "predict", url, "--out", tmp_path]
        done = subprocess.run([*command, RUNTIME, *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "hunter" not in done.stdout + done.stderr
        return done

    assert "cannot read" in predict(bucket.replace("r2@", "r3@"), status=1).stderr
    predict(bucket, "--ray", loopback_ray.address, status=3)
    assert results(tmp_path) == expected
    assert json.loads(predict(bucket, status=3).stdout)["processed"] == 1
    assert not any("hunter" in file.read_text() for file in tmp_path.iterdir())
