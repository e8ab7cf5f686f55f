"""Ultralytics' own predictor, in its own environment.

yolo_worker.py export NAME PHOTOS    writes NAME.onnx and NAME_int8_openvino_model
yolo_worker.py lines MODEL           answers each line `[path, objects]` with a count of masks
yolo_worker.py serve MODEL           the same behind plain FastAPI, on the port that it prints
"""

import json
import os
import socket
import sys
import threading
from functools import partial
from pathlib import Path

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Ultralytics logs to stdout

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.utils import nms  # noqa: E402

# Untrained, every box passes the threshold, and suppressing among thousands takes over 100 ms.
nms.non_max_suppression = partial(nms.non_max_suppression, max_nms=100)


def export(name: str, photos: str) -> None:
    """Untrained, with its norms set on the photos so that its activations have their usual size."""
    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    pixels = [cv2.resize(cv2.imread(str(path)), (640, 640)) for path in Path(photos).glob("*.jpg")]
    batch = torch.tensor(np.array(pixels[:4])).permute(0, 3, 1, 2).contiguous() / 255
    with torch.no_grad():
        model.model.train()(batch)
    graph = model.export(format="onnx", imgsz=640)
    quantise(graph, batch, Path(f"{name}_int8_openvino_model"))


def quantise(graph: str, batch: torch.Tensor, out: Path) -> None:
    """As Ultralytics does, but from ONNX: its own export needs a tracer that torch dropped."""
    import nncf
    import onnx
    import openvino

    decoding = nncf.Scope(patterns=[r"^/model\.23/[A-Z]"], types=["Sigmoid"])
    quantised = nncf.quantize(
        openvino.Core().read_model(graph),
        nncf.Dataset(batch.split(1)),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=decoding,
    )
    openvino.save_model(quantised, out / "model.xml", compress_to_fp16=False)
    facts = {each.key: each.value for each in onnx.load(graph).metadata_props}
    (out / "metadata.yaml").write_text(json.dumps(facts))


def predict(model: YOLO, photo: object, objects: int):
    least = 1e-9 if objects else 1.0
    [found] = model.predict(
        photo, conf=least, max_det=max(objects, 1), retina_masks=True, verbose=False
    )
    return found


def lines(path: str) -> None:
    model = YOLO(path, task="segment")
    for line in sys.stdin:
        print(len(predict(model, *json.loads(line))), file=answers)


def serve(path: str) -> None:
    """It draws the masks but sends only boxes, since outlines of untrained masks would be slow."""
    import uvicorn
    from fastapi import Body, FastAPI

    app, model, lock = FastAPI(), YOLO(path, task="segment"), threading.Lock()

    @app.post("/v1/detect")
    def detect(objects: int, content: bytes = Body(media_type="image/jpeg")) -> list:
        photo = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
        with lock:  # a predictor serves one thread at a time
            return predict(model, photo, objects).boxes.data.tolist()

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], file=answers)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    {"export": export, "lines": lines, "serve": serve}[sys.argv[1]](*sys.argv[2:])
