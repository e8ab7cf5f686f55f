import pytest
import torch

from idrl.training.optimizers import _Muon


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_in_float32_steps_as_torchs_does(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = start.clone(), start.clone()
    optimizers = [
        _Muon([ours], 0.1, 0.5),
        torch.optim.Muon([theirs], 0.1, 0.5, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start * 0.95**3).norm()
