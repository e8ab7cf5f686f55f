"""Scores a model folder's PyTorch weights beside its exported graphs, on both runtimes.

python benchmarks/precision.py data/taco/test.json data/trashnet/test.csv
"""

import argparse
from pathlib import Path

from materials import read_materials

from idrl import Pipeline
from idrl.evaluation.mask_ap import LEAST_SCORE, MaskMatches
from idrl.evaluation.scoring import detect_all, score_classifier
from idrl.inference.model_folder import DETECTOR_GRAPHS, ModelFolder
from idrl.models import dqln
from idrl.models.torch_network import TorchNetwork
from idrl.training import detector


def pytorch_pipeline(folder: ModelFolder) -> Pipeline:
    finder = detector.load_detector(folder.file(detector.WEIGHTS))
    namer = dqln.Dqln.load(folder.file(dqln.WEIGHTS))
    modules = {name: getattr(finder, name) for name in DETECTOR_GRAPHS}
    modules |= {"glance": dqln.Glance(namer), "closer": dqln.Closer(namer)}
    return Pipeline(folder.manifest, {name: TorchNetwork(each) for name, each in modules.items()})


def main() -> None:
    runtimes = "pytorch", "openvino", "onnxruntime"
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--runtimes", nargs="+", choices=runtimes, default=runtimes)
    options = parser.parse_args()
    sets = {path: read_materials(path) for path in options.data}
    for runtime in options.runtimes:
        if runtime == "pytorch":
            pipeline = pytorch_pipeline(ModelFolder.open(options.model))
        else:
            pipeline = Pipeline.load(options.model, runtime=runtime)
        for path, samples in sets.items():
            line = f"{runtime}, {path}: top-1 {score_classifier(pipeline, samples)['top1']:.1f}"
            if any(instance.mask for sample in samples for instance in sample.instances):
                found = detect_all(pipeline, samples, "default", LEAST_SCORE)
                figures = MaskMatches(samples, found).average_precision()
                line += f", mask AP {figures['ap']:.1f}, AP50 {figures['ap50']:.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
