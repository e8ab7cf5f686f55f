"""The Open Inference protocol, through `tritonclient`."""

import base64
import io
import json

import numpy as np
import pytest
import tritonclient.http as triton
from PIL import Image
from tritonclient.utils import InferenceServerException

PATH = "/v2/models/idrl/infer"


@pytest.fixture
def remote(client):
    with triton.InferenceServerClient(client.base_url.netloc.decode()) as remote:
        yield remote


def image(array, binary=True):
    datatype = "BYTES" if array.dtype == object else "UINT8"
    return [triton.InferInput("image", array.shape, datatype).set_data_from_numpy(array, binary)]


def test_health_and_metadata(remote, pipeline):
    assert remote.is_server_live() and remote.is_server_ready()
    assert remote.is_model_ready("idrl") and remote.is_model_ready("idrl", pipeline.manifest.name)
    assert not remote.is_model_ready("other") and not remote.is_model_ready("idrl", "1")
    assert remote.get_server_metadata()["extensions"] == ["binary_tensor_data"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("pixels", [True, False])
def test_every_encoding_gives_the_pipelines_objects(remote, can_result, can_jpeg, pixels, binary):
    file = np.array([can_jpeg if binary else base64.b64encode(can_jpeg)], object)
    inputs = image(np.asarray(Image.open(io.BytesIO(can_jpeg))) if pixels else file, binary)
    described = remote.get_model_metadata("idrl")["outputs"]
    outputs = [triton.InferRequestedOutput(each["name"], binary) for each in described]
    answer = remote.infer("idrl", inputs, can_result.model, outputs, request_id="7")

    assert answer.get_response()["id"] == "7"
    assert answer.get_response()["parameters"]["width"] == 160
    expected = can_result.to_dict()["objects"]
    fields = list(expected[0])
    fields.insert(fields.index("kind") + 1, "bin")  # a tensor even without a scheme
    assert [each["name"] for each in described] == fields
    for each in described:
        column = answer.as_numpy(name := each["name"])
        wanted = ["" if found.get(name) is None else found[name] for found in expected]
        assert ("data" in answer.get_output(name)) != binary
        assert column.shape == (2, *each["shape"][1:])
        if each["datatype"] == "BYTES":
            texts = [text.decode() if binary else text for text in column]
            assert (list(map(json.loads, texts)) if name == "mask" else texts) == wanted
        else:
            assert np.allclose(column, wanted)


def test_parameters_are_options_and_no_object_is_empty_tensors(remote, can_jpeg):
    inputs = image(np.array([can_jpeg], object))
    answer = remote.infer("idrl", inputs, parameters={"min_confidence": 1, "labels": "glass,metal"})
    assert answer.as_numpy("box").shape == (0, 4) and answer.as_numpy("label").shape == (0,)


def test_nested_data_are_read_as_flat_ones(client):
    tensor = {"name": "image", "datatype": "UINT8", "shape": [1, 2, 3], "data": [[[1, 2, 3]] * 2]}
    assert client.post(PATH, json={"inputs": [tensor]}).json()["parameters"]["width"] == 2
    assert client.metric("idrl_requests_total", route="/v2/models/{name}/infer", status="200")


def test_the_client_reads_the_cause_of_a_failure(remote):
    inputs = image(np.array([b"%PDF"], object))
    for cause, call in {
        "not_a_photo": {},
        "no output 'boxes'": {"outputs": [triton.InferRequestedOutput("boxes")]},
        "min_detection": {"parameters": {"min_detection": 2}},
        "Content-Encoding": {"request_compression_algorithm": "gzip"},
    }.items():
        with pytest.raises(InferenceServerException, match=cause):
            remote.infer("idrl", inputs, **call)


@pytest.mark.parametrize(
    ("tensor", "binary"),
    [
        ({"data": [1, 2]}, b""),
        ({"data": [1, 2, 256]}, b""),
        ({"data": [[[1, 2], [3]]]}, b""),
        ({"data": [], "shape": [0, 2**70, 3]}, b""),
        ({"data": [], "shape": [0, 0, 3]}, b""),
        ({"data": [1, 2, 3]}, b"abc"),
        ({"parameters": {"binary_data_size": 3}}, b"ab"),
        ({"datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": 5}}, b"\2\0\0\0a"),
        ({"datatype": "BYTES", "shape": [1], "data": [1]}, b""),
        ({"datatype": "FP32", "data": [0.5] * 3}, b""),
    ],
)
def test_a_tensor_that_does_not_add_up_is_a_400(client, tensor, binary):
    tensor = {"name": "image", "datatype": "UINT8", "shape": [1, 1, 3]} | tensor
    text = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    response = client.post(PATH, content=text + binary, headers=headers)
    assert response.status_code == 400 and isinstance(response.json()["error"], str)


def test_a_raw_request_is_the_photos_file(client, can_jpeg, can_result):
    answer = client.post(PATH, content=can_jpeg, headers={"Inference-Header-Content-Length": "0"})
    length = int(answer.headers["Inference-Header-Content-Length"])
    read = triton.InferenceServerClient.parse_response_body(answer.content, header_length=length)
    assert read.as_numpy("area").tolist() == [found.mask.area for found in can_result.objects]
