"""What users would run instead, each as a function from a photo's path to a number of masks."""

import json
import os
import subprocess
import venv
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.transforms.functional import to_tensor

from idrl.inference.runtimes import choose_runtime

HERE = Path(__file__).resolve().parent
PEER_HOME = HERE.parent / ".venv-peer"


def stock_mask_rcnn(example: Path):
    """At 640×480 like the others; torchvision's default would enlarge the photo and be slower."""
    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=480, max_size=640, box_score_thresh=0
    )
    # Untrained norms let the activations overflow, which leaves no proposals and so no work.
    model.eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1

    @torch.inference_mode()
    def predict(path: Path, objects: int) -> int:
        model.roi_heads.detections_per_img = objects
        [found] = model([to_tensor(Image.open(path).convert("RGB"))])
        return len(found["masks"] > 0.5)

    predict(example, 1)
    model.eval()
    return predict


@contextmanager
def yolo(name: str, example: Path):
    """Ultralytics is AGPL, so it runs in a process and an environment of its own."""
    python = PEER_HOME / "bin" / "python"
    if not (PEER_HOME / "bin" / "yolo").exists():
        venv.create(PEER_HOME, with_pip=True)
        packages = "ultralytics", "onnx", "onnxruntime", "onnxslim"
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    offline = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(PEER_HOME),
    }
    with subprocess.Popen(
        [python, HERE / "yolo_worker.py", name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=PEER_HOME,
        env=os.environ | offline,
        text=True,
    ) as worker:

        def predict(path: Path, objects: int) -> int:
            print(json.dumps([str(path.resolve()), objects]), file=worker.stdin, flush=True)
            return int(worker.stdout.readline())

        predict(example, 1)  # the first answer comes once the graph is exported
        yield predict


def yolo_graph(name: str):
    """The network alone, with no reading and no masks: the least that this peer could take."""
    network = choose_runtime("onnxruntime")(PEER_HOME / f"{name}.onnx")
    picture = np.random.default_rng(0).random((1, 3, 640, 640), np.float32)

    def run(path: Path, objects: int) -> int:
        network(images=picture)
        return 0

    return run
