"""A model folder: five ONNX graphs, and the `model.json` that describes and vouches for them."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Precision
from idrl.io.files import read_json, reading, sha256, validating

FORMAT = 3
MANIFEST = "model.json"
DETECTOR_GRAPHS = "proposer", "box_head", "mask_head"
CLASSIFIER_GRAPHS = "glance", "closer"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class DetectorFacts(_Frozen):
    pixels: PositiveInt
    """The area at which the default profile sees a photo."""

    min_detection: float = Field(ge=0, le=1)


class ClassifierFacts(_Frozen):
    side: PositiveInt
    margin: float = Field(ge=0)
    waste_weight: float = Field(0, ge=0)
    """A detection's score is multiplied by this power of its probability of being waste."""


class Manifest(_Frozen):
    format: int
    name: str
    labels: list[str] = Field(min_length=2)
    kinds: list[str] = []
    precision: Precision
    detector: DetectorFacts
    classifier: ClassifierFacts
    credits: list[str]
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]
    """Each file's SHA-256."""


@dataclass(frozen=True)
class Graph:
    path: Path
    sha256: str

    @classmethod
    def at(cls, path: Path) -> Graph:
        return cls(path, sha256(path))


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path | None = None) -> ModelFolder:
        """The shipped folder by default."""
        path = path or Path(str(files("idrl.weights")))
        with reading(path, ErrorCode.BAD_MODEL):
            path.stat()
        if not (path / MANIFEST).is_file():
            raise IdrlError(
                ErrorCode.BAD_MODEL,
                f"{path} is not a model folder: it has no {MANIFEST}; `idrl export` makes one",
            )
        match document := read_json(path / MANIFEST, ErrorCode.BAD_MODEL):
            case {"format": int(version)} if version > FORMAT:
                raise IdrlError(
                    ErrorCode.BAD_MODEL,
                    f"{path} has format {version}, which is newer than the format {FORMAT} that "
                    "this idrl reads; upgrade idrl",
                )
        with validating(f"{path / MANIFEST} is damaged", ErrorCode.BAD_MODEL):
            return cls(path, Manifest.model_validate(document))

    def graph(self, name: str) -> Graph:
        path = self.file(f"{name}.onnx")
        return Graph(path, self.manifest.files[path.name])

    def file(self, name: str) -> Path:
        """The file's path, once its content is known to be what was exported."""
        path = self.path / name
        if name not in self.manifest.files:
            problem = f"is not listed in {MANIFEST}"
        elif not path.is_file():
            problem = "is missing"
        elif sha256(path) != self.manifest.files[name]:
            problem = f"is damaged: its hash differs from the one in {MANIFEST}"
        else:
            return path
        raise IdrlError(ErrorCode.BAD_MODEL, f"{path} {problem}; copy or export the model again")


def as_model_folder(folder: Path | None) -> ModelFolder | None:
    """None for a run folder. Given no folder, the shipped model."""
    return ModelFolder.open(folder) if folder is None or (folder / MANIFEST).exists() else None


def weights_file(folder: Path | None, name: str) -> Path:
    """Trainable weights from a run folder or a model folder: the shipped one by default."""
    if model := as_model_folder(folder):
        return model.file(name)
    if not folder or not (folder / name).is_file():
        raise IdrlError(ErrorCode.NOT_FOUND, f"{folder} holds no {name}; `idrl train` writes it")
    return folder / name
