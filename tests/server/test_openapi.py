"""The server keeps to its OpenAPI description, whatever schemathesis sends."""

import subprocess
import sys
from pathlib import Path


def test_schemathesis_finds_no_fault(client, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli"]
    command += ["--config-file", Path(__file__).with_name("schemathesis.toml")]
    done = subprocess.run(
        [*command, "run", f"{client.base_url}/openapi.json", "--phases", "fuzzing"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_openapi_describes_the_result(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert "detection_confidence" in schemas["ObjectJson"]["required"]
