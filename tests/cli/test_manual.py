"""The manual's commands and snippets, on made-up photos. Trainings are cut to a step or two.

Exports here take the shipped graphs, since tracing takes minutes. `test_own_data.py` traces them.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import numpy as np
import onnx_ir
import pytest
import tomli_w
import yaml
from PIL import Image, ImageDraw

from idrl.cli.main import build_parser
from idrl.inference.model_folder import CLASSIFIER_GRAPHS, DETECTOR_GRAPHS, ModelFolder
from idrl.io.feedback import Correction, FeedbackStore
from idrl.io.photos import to_jpeg
from idrl.training import q_learning
from idrl.training.export import folder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "weights" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ONLY_PARSED = re.compile(
    r"rtsp://|s3://|--ray |^idrl (count|watch) 0 "  # devices and hosts: other tests run stand-ins
)
TRAINING = re.compile(r"idrl (train|export|label|search) ")
TOY_SETTINGS = {
    "detector": {"steps": 1, "validations": 1, "crop": 128, "batch_size": 1, "pixels": 57344},
    "classifier": {"steps": 1, "views": 1, "tuning_batch_size": 4},
}
TOY_SEARCH = {"population": 2, "steps": 1, "time": None, "workers": 1, "trial_steps": 1}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line.partition(" #")[0].strip() for line in lines]


@pytest.fixture
def desk(tmp_path, street, film, toy_coco):
    """The files that the manual takes its reader to have."""
    for name in "street", "a", "b", "bottle", "photos/a", "survey/a":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        street.save(tmp_path / f"{name}.jpg")
    street.save(tmp_path / "bottle.heic")
    film(tmp_path / "belt.mp4", [street] * 5)
    shutil.copy(toy_coco.parent / "0.jpg", tmp_path)
    coco = json.loads(toy_coco.read_text())
    coco |= {"images": coco["images"][:1], "annotations": coco["annotations"][:2]}
    (tmp_path / "test.json").write_text(json.dumps(coco))
    (tmp_path / "city.csv").write_text("item,bin\nglass bottles,Blue Bin\nstraw,Garbage\n")
    links = {"old": "weights", "new": "weights", "recipe": "recipe", "benchmarks": "benchmarks"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(ROOT / target)
    return tmp_path


def lay_training_data(desk, toy_coco):
    """With the shipped model's labels, so that its graphs can stand for the trained ones."""
    labels, toy = ModelFolder.open().manifest.labels, json.loads(toy_coco.read_text())
    toy["categories"] = [{"id": number, "name": name} for number, name in enumerate(labels)]
    parts = {"train": range(3), "val": [3], "tune": [4]}
    listed = {f"data/taco/{part}.json": ids for part, ids in parts.items()} | {
        "coco.json": range(6)
    }
    for name, ids in listed.items():
        shutil.copytree(toy_coco.parent, (desk / name).parent / "images", dirs_exist_ok=True)
        objects = [
            a | {"category_id": a["id"] % 6} for a in toy["annotations"] if a["image_id"] in ids
        ]
        images = [toy["images"][number] for number in ids]
        (desk / name).write_text(json.dumps(toy | {"images": images, "annotations": objects}))
    (studio := desk / "data" / "trashnet").mkdir()
    for part, label in zip(parts, labels, strict=False):
        close_up = Image.new("RGB", (128, 96), "white")
        ImageDraw.Draw(close_up).ellipse((30, 20, 100, 75), "darkgreen")
        close_up.save(studio / f"{part}.jpg")
        (studio / f"{part}.csv").write_text(f"file,label\n{part}.jpg,{label}\n")
    for number in range(8):
        (polymer := desk / "polymers" / ("PET", "HDPE")[number % 2]).mkdir(0o777, True, True)
        shutil.copy(toy_coco.parent / f"{number}.jpg", polymer)
    (store := FeedbackStore(desk / "corrections.db")).create()
    told = Correction("trash", "glass", (30, 20, 100, 75), to_jpeg(np.asarray(close_up)))
    store.review(store.add(told), accept=True)


@pytest.fixture
def at_toy_size(desk, toy_coco, monkeypatch):
    """Runs a training command in this process, with its sizes cut."""

    def shipped(names):
        return lambda *_: {name: onnx_ir.load(ROOT / "weights" / f"{name}.onnx") for name in names}

    monkeypatch.setattr(folder, "detector_graphs", shipped(DETECTOR_GRAPHS))
    monkeypatch.setattr(folder, "classifier_graphs", shipped(CLASSIFIER_GRAPHS))
    monkeypatch.setattr(q_learning, "_DOUBT_STEPS", 5)
    monkeypatch.chdir(desk)
    lay_training_data(desk, toy_coco)

    def run(options):
        given = vars(options)
        if "config" in given:
            asked = tomllib.loads(options.config.read_text()) if options.config else {}
            cut = {table: asked.get(table, {}) | toy for table, toy in TOY_SETTINGS.items()}
            cut["classifier"]["epochs"] = min(cut["classifier"].get("epochs", 1), 0.1)
            Path("toy.toml").write_text(tomli_w.dumps(cut))
            given |= {"config": Path("toy.toml"), "minutes": None, "steps": None}
        given |= TOY_SEARCH if "population" in given else {}
        shutil.rmtree(options.out, ignore_errors=True)  # a page may give two ways to one folder
        assert not options.run(options) and options.out.exists()

    return run


@contextmanager
def served(command, desk, env):
    """Gives its address: a free port on loopback, whatever the command asks for."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [*shlex.split(command), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(arguments, cwd=desk, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready(port):
                assert server.poll() is None, command
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()


def is_ready(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
    except httpx2.ConnectError:
        return False


@pytest.fixture
def env():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands_run(page, desk, env, at_toy_size):
    address = ""
    with ExitStack() as servers:
        for command in commands(page):
            if command.startswith("idrl "):
                options = build_parser().parse_args(shlex.split(command.partition(" > ")[0])[1:])
            if script := re.match(r"(python )?((benchmarks|recipe|scripts)/\S+)", command):
                assert (ROOT / script[2]).is_file()
            if ONLY_PARSED.search(command):
                continue
            if key := re.match(r"export (\w+)=", command):
                env[key[1]] = "a-key-of-over-sixteen-characters"
            elif TRAINING.match(command):
                at_toy_size(options)
            elif command.startswith("python recipe/narrow.py"):
                toy = [*shlex.split(command), "--scenes", "2"]
                subprocess.run(toy, cwd=desk, env=env, check=True)
            elif command.startswith("idrl serve"):
                servers.close()
                address = servers.enter_context(served(command, desk, env))
            elif command.startswith(("idrl ", "curl ")):
                typed = command.replace("127.0.0.1:8000", address).replace("curl ", "curl -fsS ")
                done = subprocess.run(typed, shell=True, cwd=desk, env=env, capture_output=True)
                assert done.returncode == 0, (command, done.stderr)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_snippets_run(page, desk, env):
    """All but Roboflow's, whose SDK would hold supervision back to an old release."""
    program = "".join(each for each in blocks(page, "python") if "inference_sdk" not in each)
    with ExitStack() as servers:
        if "127.0.0.1:8000" in program:
            address = servers.enter_context(served("idrl serve", desk, env))
            program = program.replace("127.0.0.1:8000", address)
        assert subprocess.check_output([sys.executable, "-c", program], cwd=desk, env=env)


@every_page
def test_examples_of_files_are_well_formed(page):
    assert all(map(tomllib.loads, blocks(page, "toml")))
    assert all(all(yaml.safe_load_all(each)) for each in blocks(page, "yaml"))


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / name if name else page).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, f"{name}#{anchor}"
