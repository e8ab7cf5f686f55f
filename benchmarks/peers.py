"""What users would run instead: torchvision's stock Mask R-CNN, and Ultralytics' YOLO26-seg."""

import json
import os
import shutil
import subprocess
import venv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from PIL import Image
from served import Server
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.transforms.functional import to_tensor

from idrl.training.batch import Batch

type Predictor = Callable[[Path, int], object]
"""Takes a photo, and the number of full-size masks to draw."""

HERE = Path(__file__).resolve().parent
HOME = HERE.parent / ".venv-peer"
PACKAGES = (
    "ultralytics",
    "onnx",
    "onnxruntime",
    "onnxslim",
    "openvino",
    "nncf",
    "fastapi",
    "uvicorn",
)
ENVIRONMENT = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_CONFIG_DIR": str(HOME),
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}
YOLOS = {
    "YOLO26s, ONNX": "yolo26s-seg.onnx",
    "YOLO26s, OpenVINO int8": "yolo26s-seg_int8_openvino_model",
    "YOLO26n, ONNX": "yolo26n-seg.onnx",
    "YOLO26n, OpenVINO int8": "yolo26n-seg_int8_openvino_model",
}


def stock_mask_rcnn(example: Path, size: tuple[int, int] = (480, 640)) -> torch.nn.Module:
    """By default torchvision would enlarge the photo past `size`, and be slower."""
    torch.manual_seed(0)
    model = maskrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=size[0], max_size=size[1], box_score_thresh=0
    ).eval()
    # Untrained norms let the activations overflow, which leaves no proposals and so no work.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1
    with torch.no_grad():
        model([to_tensor(Image.open(example).convert("RGB"))])
    return model.eval()


def stock_predictor(example: Path) -> Predictor:
    model = stock_mask_rcnn(example)

    @torch.inference_mode()
    def predict(path: Path, objects: int) -> torch.Tensor:
        model.roi_heads.detections_per_img = objects
        [found] = model([to_tensor(Image.open(path).convert("RGB"))])
        return found["masks"] > 0.5

    return predict


def stock_learner(example: Path, side: int) -> Callable[[Batch], None]:
    """It trains the layers that torchvision trains after ImageNet, with the norms frozen."""
    model = stock_mask_rcnn(example, (side, side)).train()
    body = model.backbone.body
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for module in body.conv1, body.layer1, *norms:
        module.eval().requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), 1e-5, momentum=0.9)

    def learn(batch: Batch) -> None:
        owned = [batch.owners == number for number in range(len(batch.pixels))]
        targets = [
            {"boxes": batch.boxes[own], "masks": batch.masks[own] // 128, "labels": own[own].long()}
            for own in owned
        ]
        optimizer.zero_grad()
        sum(model(list(batch.pixels.permute(0, 3, 1, 2) / 255), targets).values()).backward()
        optimizer.step()

    return learn


def install_yolos(photos: Sequence[Path]) -> None:
    """Ultralytics is AGPL, so it has an environment of its own. `photos` calibrate its int8."""
    if not (HOME / "bin" / "yolo").exists():
        venv.create(HOME, with_pip=True)
        subprocess.run([HOME / "bin" / "pip", "install", "--quiet", *PACKAGES], check=True)
    if not all((HOME / model).exists() for model in YOLOS.values()):
        (folder := HOME / "images").mkdir(exist_ok=True)
        for photo in photos[:4]:
            shutil.copy(photo, folder)
        for name in "yolo26s-seg", "yolo26n-seg":
            subprocess.run(yolo_command("export", name, folder), **yolo_place(), check=True)


def yolo_command(*arguments: str | Path) -> list[str | Path]:
    return [HOME / "bin" / "python", HERE / "yolo_worker.py", *arguments]


def yolo_place() -> dict:
    return {"cwd": HOME, "env": os.environ | ENVIRONMENT, "text": True}


def yolo_request(path: Path, objects: int) -> str:
    return json.dumps([str(path.resolve()), objects]) + "\n"


@contextmanager
def yolo_predictor(name: str) -> Iterator[Predictor]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1}
    with subprocess.Popen(yolo_command("lines", YOLOS[name]), **pipes, **yolo_place()) as worker:

        def predict(path: Path, objects: int) -> int:
            worker.stdin.write(yolo_request(path, objects))
            return int(worker.stdout.readline())

        yield predict


@contextmanager
def yolo_server(name: str) -> Iterator[Server]:
    command = yolo_command("serve", YOLOS[name])
    with subprocess.Popen(command, stdout=subprocess.PIPE, **yolo_place()) as process:
        try:
            yield Server(int(process.stdout.readline()), process.pid)
        finally:
            process.terminate()
