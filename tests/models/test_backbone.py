import torch
from torchvision.models.densenet import _DenseBlock

from idrl.models.backbone import Backbone
from idrl.models.dense_block import grow_in_place


def test_growing_in_place_gives_torchvisions_values_and_gradients():
    torch.manual_seed(0)
    block = _DenseBlock(3, 8, bn_size=4, growth_rate=4, drop_rate=0).double().eval()
    for name, tensor in block.state_dict().items():
        if "norm" in name and tensor.ndim:
            tensor.uniform_(0.2 if name.endswith("var") else -1, 1)
    features = torch.randn(2, 8, 5, 6, dtype=torch.double, requires_grad=True)
    wrt = [features, *(p for name, p in block.named_parameters() if "conv" in name)]
    ours, theirs = grow_in_place(block, features), block(features)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), wrt) for y in (ours, theirs)))


def test_the_backbone_is_densenet_169_and_freezes_by_block():
    backbone, photos = Backbone(), torch.randn(1, 3, 64, 96)
    with torch.no_grad():
        torch.testing.assert_close(
            backbone(photos)[-1], backbone.features(photos), rtol=1e-3, atol=1e-4
        )
    backbone.freeze(blocks=2)
    trained = {name.split(".")[1] for name, p in backbone.named_parameters() if p.requires_grad}
    assert trained == {"transition2", "denseblock3", "transition3", "denseblock4"}


def test_dropout_falls_on_the_trained_blocks_while_training_and_its_gradient_is_exact():
    backbone, photos = Backbone(), torch.randn(1, 3, 64, 64)
    backbone.freeze(blocks=3, dropout=0.5)
    with torch.no_grad():
        dropped, served = backbone.train()(photos), backbone.eval()(photos)
    assert [torch.equal(*pair) for pair in zip(dropped, served, strict=True)] == [1, 1, 1, 0]

    block = _DenseBlock(2, 2, bn_size=2, growth_rate=2, drop_rate=0).double().eval()

    def grow(features):
        torch.manual_seed(0)
        return grow_in_place(block, features, 0.5)

    features, nudge = torch.randn(2, 1, 2, 3, 3, dtype=torch.double)
    [gradient] = torch.autograd.grad(
        grow(features.requires_grad_()), features, torch.ones(1, 6, 3, 3)
    )
    slope = (grow(features + 1e-7 * nudge) - grow(features)).sum() / 1e-7
    torch.testing.assert_close((gradient * nudge).sum(), slope, rtol=1e-5, atol=1e-5)


def test_a_narrowed_backbone_loads_frozen_and_equals_its_layers_called_one_by_one():
    state = Backbone().state_dict(prefix="b.")
    layer = "b.features.denseblock2.denselayer3."
    for key, tensor in state.items():
        if key.startswith((f"{layer}conv1", f"{layer}norm2")) and tensor.ndim:
            state[key] = tensor[:16]
    state[f"{layer}conv2.weight"] = state[f"{layer}conv2.weight"][:, :16]
    backbone, photos = Backbone(), torch.randn(1, 3, 64, 64)
    backbone.take_widths(state, "b")
    backbone.load_state_dict({key.removeprefix("b."): tensor for key, tensor in state.items()})
    grown, backbone.layer_by_layer = backbone(photos)[-1], True
    torch.testing.assert_close(grown, backbone(photos)[-1], rtol=1e-3, atol=1e-4)
    assert not grown.requires_grad
