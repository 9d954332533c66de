import copy

import pytest
import torch

from factories import random_network
from lymphstage.networks.densenet import NormalisedConv
from lymphstage.project.settings import RetentionSettings
from lymphstage.training.retention import input_moments, retain

LAST = "body.20.growth"


def images(colours, number=4, seed=0):
    """Noise in some colour channels. The others are mid-grey, which the network sees as zero."""
    noise = torch.rand(number, 3, 343, 343, generator=torch.Generator().manual_seed(seed))
    return torch.where(torch.tensor([colour in colours for colour in "rgb"]).view(3, 1, 1), noise, 0.5)


def layer_inputs(network, batch):
    seen = {}
    for name, module in network.named_modules():
        if isinstance(module, NormalisedConv):
            module.register_forward_pre_hook(lambda _, inputs, name=name: seen.update({name: inputs[0].detach()}))
    network(batch)
    return seen


def fitted(source, moments, batch, steps=15, **settings):
    """Raise the log-odds of a batch by 3."""
    network, target = copy.deepcopy(source), source(batch).detach() + 3
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    if moments:
        retain(network, optimiser, moments, RetentionSettings(**settings))
    for _ in range(steps):
        optimiser.zero_grad()
        (network(batch) - target).square().mean().backward()
        optimiser.step()
    return network


def test_the_moments_equal_a_window_by_window_loops():
    network, batch = random_network(), images("rgb", 7)
    features = layer_inputs(copy.deepcopy(network), batch)[LAST]
    starts = range(features.shape[-1] - 2)
    windows = [each[:, y : y + 3, x : x + 3].flatten() for each in features for y in starts for x in starts]
    expected = sum(window.outer(window) for window in windows) / len(windows)
    torch.testing.assert_close(input_moments(network, batch.split(3))[LAST], expected, rtol=1e-4, atol=1e-5)


def test_directions_that_too_few_patches_leave_empty_are_not_free():
    strengths = torch.linalg.eigvalsh(input_moments(random_network(), [images("rgb", 1)])[LAST])
    assert strengths.min() > 0.4 * strengths.mean()


def test_a_new_task_is_learnt_in_the_inputs_that_the_old_one_left_unused():
    source, new, unseen_old = random_network(), images("b"), images("rg", seed=1)
    moments = input_moments(source, [images("rg", 8)])
    learnt, forgotten = {}, {}
    for name, network in {"plain": fitted(source, None, new), "retained": fitted(source, moments, new)}.items():
        learnt[name], forgotten[name] = ((network(each) - source(each)).abs().mean() for each in (new, unseen_old))
    assert min(learnt.values()) > 1
    assert forgotten["retained"] < forgotten["plain"] / 10


def test_however_hard_training_pulls_no_filters_output_changes_by_more_than_the_bound():
    source, old = random_network(), images("rgb", 8)
    moments = input_moments(source, [old])
    network = fitted(source, moments, old[:2], steps=30, max_change=0.002, free_below=1, spare_power=0)
    for name, features in layer_inputs(copy.deepcopy(source), old).items():
        before, after = (each.get_submodule(name).conv(features) for each in (source, network))
        changes = ((after - before).square().mean((0, 2, 3)) / before.square().mean((0, 2, 3))).sqrt()
        # The moments take a sample of the positions.
        assert changes.max().item() == pytest.approx(0.002, rel=0.1), name
    moved = [name for name, tensor in network.state_dict().items() if not tensor.equal(source.state_dict()[name])]
    assert all(name.endswith(".conv.weight") for name in moved)


def test_the_weights_of_unused_inputs_are_bounded_too():
    source, old = random_network(), images("rg", 8)
    moments, stem = input_moments(source, [old]), source.get_submodule("body.0").conv
    network = fitted(source, moments, images("b"), steps=30, max_change=0.002, spare_power=0.1)
    change = network.get_submodule("body.0").conv.weight - stem.weight
    # The filters' change in output, had the blue channel held noise with a tenth of the inputs' mean power.
    features = layer_inputs(copy.deepcopy(source), old)["body.0"]
    on_noise = change[:, 2].square().sum((1, 2)) * 0.1 * features.square().mean()
    assert (on_noise / stem(features).square().mean((0, 2, 3))).sqrt().max().item() == pytest.approx(0.002, rel=0.1)
