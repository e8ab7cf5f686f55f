"""The built package holds everything that serving needs."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_predicts_outside_the_checkout(tmp_path, street_jpeg):
    clutter = shutil.ignore_patterns(".*", "*.egg-info", "build", "data", "runs")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=clutter)
    subprocess.run([sys.executable, "-m", "uv", "build", "--wheel", "-q"], cwd=source, check=True)
    [wheel] = (source / "dist").glob("*.whl")
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed := tmp_path / "installed")
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["idrl"]
    assert (installed / "idrl" / "server" / "page" / "index.html").is_file()
    assert (installed / "idrl" / "weights" / "README.md").is_file()
    modules = [path.relative_to(ROOT) for path in (ROOT / "idrl").rglob("*.py")]
    assert all((installed / module).is_file() for module in modules)

    (tmp_path / "a.jpg").write_bytes(street_jpeg)
    script = (
        "import idrl, json; from idrl.inference.model_folder import ModelFolder;"
        "found = idrl.Pipeline.load().predict('../a.jpg').objects;"
        "print(json.dumps([str(ModelFolder.open().path), len(found)]))"
    )
    answer = subprocess.check_output([sys.executable, "-c", script], cwd=installed)
    assert json.loads(answer) == [str(installed / "idrl" / "weights"), 2]
