"""Answers each line `[path, objects]` with the number of masks from Ultralytics' own predictor."""

import json
import os
import sys
from pathlib import Path


def export(name: str) -> None:
    """Untrained, with its norms set on noise so that its masks and scores are not all alike."""
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.model.train()(torch.rand(2, 3, 640, 640))
    model.export(format="onnx", imgsz=640)


def main(name: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Ultralytics logs to stdout
    from ultralytics import YOLO

    if not Path(f"{name}.onnx").exists():
        export(name)
    model = YOLO(f"{name}.onnx", task="segment")
    for line in sys.stdin:
        path, objects = json.loads(line)
        least = 1e-9 if objects else 1.0
        [found] = model.predict(
            path, conf=least, max_det=max(objects, 1), retina_masks=True, verbose=False
        )
        print(len(found), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
