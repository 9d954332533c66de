import pytest
import torch
from torch import nn

from factories import CPU, DEVICES, random_network
from lymphstage.networks.densenet import DenseLayer, DenseNet
from lymphstage.networks.device import computing_in
from lymphstage.project.settings import NetworkSettings


def test_the_network_has_the_stated_shapes_and_size():
    network, features, shapes = DenseNet(NetworkSettings()).eval(), torch.zeros(1, 3, 279, 279), []
    for layer, following in zip(network.body, [*network.body[1:], None], strict=True):
        features = layer(features)
        if isinstance(layer, DenseLayer) != isinstance(following, DenseLayer):
            shapes.append(features.shape[1:3])
    assert shapes == [(64, 68), (192, 60), (96, 30), (224, 22), (112, 11), (240, 3)]
    assert sum(parameter.numel() for parameter in network.parameters()) == 387_778
    assert network(torch.zeros(2, 3, 279, 279 + 48)).shape == (2, 1, 4)


def test_folding_batch_norm_keeps_the_output():
    network, images = random_network(), torch.rand(2, 3, 311, 311)
    folded = network.folded().placed(CPU)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in folded.modules())
    torch.testing.assert_close(folded(images), network(images), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_the_head_stays_precise_in_bfloat16(device):
    network, images = random_network().folded().placed(device), torch.rand(1, 3, 343, 343, device=device)
    with torch.inference_mode():
        network.head.bias[1] = 12
        with computing_in("bfloat16", device):
            assert network.body(images).dtype == torch.bfloat16
            log_odds = network(images)
    assert log_odds.dtype == torch.float32
    assert len(log_odds.unique()) == 25
