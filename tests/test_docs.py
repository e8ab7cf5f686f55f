"""The manual's commands and snippets, as they are printed, on made-up photos."""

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
import pytest
import yaml

from idrl.cli.main import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "weights" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ONLY_PARSED = re.compile(
    r"^idrl (train|export|label|search) |--model model"  # minutes each: tests/cli runs their like
    r"|rtsp://|s3://|^idrl (count|watch) 0 "  # devices and hosts: tests/jobs runs stand-ins
)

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
    for link, target in {"old": "weights", "new": "weights", "recipe": "recipe"}.items():
        (tmp_path / link).symlink_to(ROOT / target)
    return tmp_path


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
def test_commands_parse_and_the_quick_ones_run(page, desk, env):
    address = ""
    with ExitStack() as servers:
        for command in commands(page):
            if command.startswith("idrl "):
                build_parser().parse_args(shlex.split(command.partition(" > ")[0])[1:])
            if script := re.match(r"(python )?((benchmarks|recipe|scripts)/\S+)", command):
                assert (ROOT / script[2]).is_file()
            if ONLY_PARSED.search(command):
                continue
            if key := re.match(r"export (\w+)=", command):
                env[key[1]] = "a-key-of-over-sixteen-characters"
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
