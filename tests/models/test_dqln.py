"""Downloads the public encoders."""

import json

import torch
from safetensors.torch import save_file

from idrl.core.decision import Rewards
from idrl.models.dqln import Dqln
from idrl.models.encoders import CloserEncoder, Encoders
from idrl.models.q_network import QNetwork

REWARDS = torch.tensor(Rewards().table({"a": 1, "b": 1}))


def test_tuned_weights_come_back_and_public_ones_are_not_stored(tmp_path):
    model = Dqln(Encoders(56), QNetwork(REWARDS, 1), ["a", "b"], ["can"], 0.1)
    model.encoders.closer.network.norm.bias.data += 1
    model.save(path := tmp_path / "classifier.safetensors")
    loaded = Dqln.load(path)
    assert torch.equal(*(each.encoders.closer.network.norm.bias for each in (model, loaded)))
    assert loaded.kinds == ["can"] and path.stat().st_size < 2_000_000


def test_the_closer_look_is_fine_tuned_with_all_its_blocks():
    encoder, crops = CloserEncoder(56), torch.randint(256, (16, 56, 56, 3), dtype=torch.uint8)
    with torch.no_grad():
        assert torch.equal(encoder.train()(crops), encoder.eval()(crops))


def test_weights_of_format_1_value_their_actions_as_they_did(tmp_path):
    network, table = QNetwork(REWARDS).eval(), REWARDS[:-1, :-1]
    old = {k: v for k, v in network.state_dict().items() if "waste" not in k and "kind" not in k}
    old |= {"first.rewards": table, "second.rewards": table}
    old["gain.0.weight"] = old["gain.0.weight"][:, :-1]
    facts = {"format": 1, "labels": ["a", "b"], "side": 56, "margin": 0.1}
    path = tmp_path / "classifier.safetensors"
    save_file(
        {k: v.clone().contiguous() for k, v in old.items()}, path, {"idrl": json.dumps(facts)}
    )

    features = torch.randn(20, 960)
    belief = network.glance(features)["probabilities"]
    values = Dqln.load(path).q_network.glance(features)["values"]
    assert torch.allclose(values[:, :3], belief @ table, atol=1e-5)
    assert (values[:, 3] < values[:, :3].amax(1)).all()
