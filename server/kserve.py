"""The Open Inference protocol (KServe v2) over HTTP, with Triton's binary tensors."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import numpy as np
from fastapi import APIRouter, Depends, Header, Path, Request, Response
from pydantic import BeforeValidator, FailFast, Field, NonNegativeInt
from pydantic_core import to_json

from idrl.core.errors import ErrorCode, IdrlError
from idrl.core.options import Options
from idrl.core.result import Result, ResultJson

from .access import ADMITTED, KNOWN
from .failures import OpenInferenceFailure, failures
from .job import Job
from .openapi import BINARY, request_body
from .routes import OptionsQuery
from .service import Serving
from .uploads import Document, Upload, from_base64, read_json

MODEL = "idrl"

HEADER_LENGTH = "Inference-Header-Content-Length"
_MODEL_PATH, _VERSION_PATH = "/models/{name}", "/models/{name}/versions/{version}"
_MOST_VALUES = 2_000_000
_NUMPY_TYPES = {"FP32": "<f4", "INT64": "<i8", "BOOL": "?"}
_OUTPUTS: dict[str, tuple[str, list[int]]] = {
    "label": ("BYTES", []),
    "confidence": ("FP32", []),
    "needs_review": ("BOOL", []),
    "kind": ("BYTES", []),
    "bin": ("BYTES", []),
    "detection_confidence": ("FP32", []),
    "box": ("FP32", [4]),
    "area": ("INT64", []),
    "mask": ("BYTES", []),
}
"""A tensor for each field of an object: its type, and the shape of one object's row."""

type Row[T] = Annotated[list[T], FailFast()]
type Samples = Row[Annotated[int, Field(ge=0, le=255)]]


class InputParameters(Document):
    binary_data_size: NonNegativeInt | None = None


class InputTensor(Document):
    """A photo's file as `BYTES` of shape [1], in base64 if in JSON; or RGB as `UINT8` [H, W, 3]."""

    name: Literal["image"]
    datatype: Literal["BYTES", "UINT8"]
    shape: Annotated[list[NonNegativeInt], Field(max_length=3)]
    parameters: InputParameters = InputParameters()
    data: tuple[bytes] | Samples | Row[Row[Samples]] | None = Field(
        None, union_mode="left_to_right"
    )


class OutputParameters(Document):
    binary_data: bool | None = None


class RequestedOutput(Document):
    name: str
    parameters: OutputParameters = OutputParameters()


class RequestParameters(OptionsQuery, extra="ignore"):
    # The protocol's parameters cannot be lists.
    labels: Annotated[list[str], BeforeValidator(lambda text: [text], str)] = Field([])
    binary_data_output: bool = False


class InferenceRequest(Document):
    id: str = ""
    parameters: RequestParameters = Field(default_factory=RequestParameters.model_construct)
    inputs: tuple[InputTensor]
    outputs: list[RequestedOutput] = Field([], max_length=len(_OUTPUTS))


_RAW_REQUEST = InferenceRequest.model_construct(
    parameters=RequestParameters.model_construct(binary_data_output=True), inputs=()
)


class Tensor(TypedDict):
    name: str
    datatype: str
    shape: list[int]
    parameters: NotRequired[dict[str, int]]
    data: NotRequired[list[str | float | bool]]


class InferenceResponse(TypedDict):
    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str | int | bool]
    outputs: list[Tensor]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class ModelReadiness(TypedDict):
    name: str
    ready: bool


async def _named(name: Annotated[str, Path(examples=[MODEL])]) -> None:
    if name != MODEL:
        raise IdrlError(ErrorCode.NOT_FOUND, f'the one model here is "{MODEL}"')


async def _versioned(version: str, service: Serving) -> None:
    if version != (served := service.pipeline.manifest.name):
        raise IdrlError(ErrorCode.NOT_FOUND, f'the one version here is "{served}"')


_COMMON: dict[str, Any] = {"tags": ["Open Inference"], "responses": failures(OpenInferenceFailure)}
router, probes = APIRouter(prefix="/v2", **_COMMON), APIRouter(prefix="/v2", **_COMMON)


def _model_route(
    add: Callable[..., Any], tail: str, *checks: Any, **extra: Any
) -> Callable[[Any], None]:
    """A decorator. Each of a model's routes has two paths: with a version and without."""

    def register(endpoint: Callable[..., Any]) -> None:
        named = [*checks, Depends(_named)]
        add(f"{_MODEL_PATH}{tail}", dependencies=named, **extra)(endpoint)
        versioned = [*named, Depends(_versioned)]
        add(f"{_VERSION_PATH}{tail}", dependencies=versioned, **extra)(endpoint)

    return register


@probes.get("/health/live")
async def server_live(service: Serving) -> dict[str, bool]:
    service.require_healthy()
    return {"live": True}


@probes.get("/health/ready")
async def server_ready(service: Serving) -> dict[str, bool]:
    service.require_ready()
    return {"live": True, "ready": True}


@_model_route(probes.get, "/ready")
async def model_ready(service: Serving) -> ModelReadiness:
    service.require_ready()
    return {"name": MODEL, "ready": True}


@router.get("", dependencies=[KNOWN])
async def server_metadata() -> ServerMetadata:
    return {"name": "idrl", "version": version("idrl"), "extensions": ["binary_tensor_data"]}


@_model_route(router.get, "", KNOWN)
async def model_metadata(service: Serving) -> ModelMetadata:
    return {
        "name": MODEL,
        "versions": [service.pipeline.manifest.name],
        "platform": "idrl_onnx",
        "inputs": [{"name": "image", "datatype": "BYTES", "shape": [1]}],
        "outputs": [
            {"name": name, "datatype": datatype, "shape": [-1, *row]}
            for name, (datatype, row) in _OUTPUTS.items()
        ],
    }


@_model_route(
    router.post,
    "/infer",
    ADMITTED,
    openapi_extra=request_body(InferenceRequest),
    response_model=InferenceResponse,
    responses={200: {"content": {"application/octet-stream": {"schema": BINARY}}}},
)
async def infer(
    request: Request,
    service: Serving,
    json_length: Annotated[int | None, Header(alias=HEADER_LENGTH, ge=0)] = None,
) -> Response:
    """One photo in. Out comes a tensor for each field of the objects, with a row for each."""

    def work(job: Job, body: bytes) -> Response:
        if json_length == 0:  # a raw request: the photo's file, and nothing else
            result = job.detect(Upload(lambda: body), Options(), Result.to_dict)
            return _write_outputs(_RAW_REQUEST, result)
        asked = read_json(InferenceRequest, body[:json_length], _MOST_VALUES)
        if unknown := [each.name for each in asked.outputs if each.name not in _OUTPUTS]:
            raise _wrong(f"there is no output {unknown[0]!r}; choose from {', '.join(_OUTPUTS)}")
        upload = _read_input(asked.inputs[0], memoryview(body)[json_length or len(body) :])
        return _write_outputs(asked, job.detect(upload, asked.parameters.options(), Result.to_dict))

    return await service.answer(request, work, base64=json_length is None)


def _read_input(tensor: InputTensor, binary: memoryview) -> Upload:
    size = tensor.parameters.binary_data_size
    if (size is None) == (tensor.data is None) or (size or 0) != len(binary):
        raise _wrong('the input takes either "data", or the binary_data_size of what follows')
    match tensor.datatype, tensor.shape, tensor.data:
        case "BYTES", [1], tuple([text]):
            return from_base64(text)
        case "BYTES", [1], None if int.from_bytes(binary[:4], "little") == len(binary) - 4:
            return Upload(binary[4:].tobytes)
        case "UINT8", [_, _, 3], list() | None:
            try:
                samples = np.asarray(binary if tensor.data is None else tensor.data, np.uint8)
                pixels = samples.reshape(tensor.shape)
            except (ValueError, OverflowError) as error:
                raise _wrong(f"the data do not fill the shape {tensor.shape}") from error
            return Upload(lambda: pixels)
    raise _wrong("the input is one file as BYTES of shape [1], or RGB as UINT8 of shape [H, W, 3]")


def _write_outputs(asked: InferenceRequest, result: ResultJson) -> Response:
    objects: list[Any] = result["objects"]
    tensors: list[Tensor] = []
    binaries: list[bytes] = []
    for output in asked.outputs or [RequestedOutput(name=name) for name in _OUTPUTS]:
        datatype, row = _OUTPUTS[name := output.name]
        values = [found.get(name) for found in objects]
        if name == "mask":
            values = [to_json(mask).decode() for mask in values]
        elif datatype == "BYTES":
            values = [text or "" for text in values]
        elif row:
            values = [number for each in values for number in each]
        tensor: Tensor = {"name": name, "datatype": datatype, "shape": [len(objects), *row]}
        binary = output.parameters.binary_data
        if asked.parameters.binary_data_output if binary is None else binary:
            binaries.append(_pack(datatype, values))
            tensor["parameters"] = {"binary_data_size": len(binaries[-1])}
        else:
            tensor["data"] = values
        tensors.append(tensor)
    answer: InferenceResponse = {
        "model_name": MODEL,
        "model_version": result["model"],
        "id": asked.id,
        "parameters": {
            "width": result["width"],
            "height": result["height"],
            "profile": result["profile"],
            "truncated": result["truncated"],
        },
        "outputs": tensors,
    }
    text = to_json(answer)
    if not binaries:
        return Response(text, media_type="application/json")
    return Response(
        b"".join([text, *binaries]),
        headers={HEADER_LENGTH: str(len(text))},
        media_type="application/octet-stream",
    )


def _pack(datatype: str, values: list[Any]) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _NUMPY_TYPES[datatype]).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))


def _wrong(message: str) -> IdrlError:
    return IdrlError(ErrorCode.BAD_REQUEST, message)
