import copy

import numpy as np
import pytest
import shapely
import torch

from factories import CPU, DEVICES, PINK, PURPLE, SLIM, all_tissue, lossless_slide, noise
from lymphstage.inference.mapping import Mapper
from lymphstage.patches.cache import Label, PatchCache, Truth, write_cache
from lymphstage.patches.sampling import Sampler
from lymphstage.project.settings import CacheSettings, InferenceSettings, Method
from lymphstage.training import loop
from lymphstage.training.checkpoints import Checkpoint
from lymphstage.training.loop import consolidate, fresh_network, measure_inputs, tally, train


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("training"), noise((1200, 2400)) // 16
    pixels[:, :1200] += np.uint8(PURPLE)
    pixels[:, 1200:] += np.uint8(PINK)
    slide = lossless_slide(folder / "s.tif", pixels)
    truth = Truth(all_tissue(slide), shapely.box(0, 0, 600, 600), exhaustive=True)
    write_cache(folder / "c.h5", slide.view(0.5), truth, 256, CacheSettings())
    return Sampler({"breast": [PatchCache(folder / "c.h5")]}, Method(training={"tumour_share": 0.5}), "train")


def method_with(**training):
    budget = {"batch_size": 4, "epoch_patches": 8, "validation_patches": 4, "max_epochs": 2, "learning_rate": 3e-3}
    return Method(network=SLIM, training=budget | training, fisher={"patches": 8})


def trained(sampler, method, network=None, protected=(), device=CPU):
    network = copy.deepcopy(network) or fresh_network(method)
    return network, train(network, sampler, sampler, protected, method, device)


def flat(network):
    return torch.cat([parameter.detach().flatten() for parameter in network.parameters()])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("crop_px", [279, 343])
def test_training_learns(sampler, crop_px, device):
    method = method_with(crop_px=crop_px, epoch_patches=80, validation_patches=40)
    _, history = trained(sampler, method, device=device)
    assert max(epoch.validation_accuracy for epoch in history) > 0.85


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_trains_and_maps_like_float32(sampler, tmp_path, device):
    network, history = trained(sampler, method_with(precision="bfloat16", max_epochs=1, epoch_patches=4), device=device)
    assert 0 < history[0].loss < 10
    network, _ = trained(sampler, method_with(epoch_patches=40), network, device=device)
    slide = lossless_slide(tmp_path / "s.tif", noise((100, 100)) // 16 + np.uint8(PURPLE))
    precise, reduced = (
        Mapper(network, InferenceSettings(precision=precision), device)
        .map(slide.view(0.5), all_tissue(slide))
        .likelihood
        for precision in ("float32", "bfloat16")
    )
    assert 0 < np.abs(precise - reduced).max() < 0.02


def test_the_seed_decides_the_weights(sampler):
    first, again, other = (flat(trained(sampler, method_with(seed=seed))[0]) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("killed_at_patch", [6, 10, 14, 18, 30])
def test_a_killed_training_resumes_to_the_weights_of_an_unbroken_one(sampler, tmp_path, monkeypatch, killed_at_patch):
    method, checkpoint = method_with(max_epochs=3, plateau_epochs=1), Checkpoint(tmp_path / "c.pt", every_seconds=0)
    unbroken, history = trained(sampler, method)
    drawn = []

    def draw(*arguments):
        drawn.append(arguments)
        if len(drawn) == killed_at_patch:
            raise KeyboardInterrupt
        return Sampler.draw(sampler, *arguments)

    monkeypatch.setattr(sampler, "draw", draw)
    with pytest.raises(KeyboardInterrupt):
        train(fresh_network(method), sampler, sampler, (), method, CPU, checkpoint)
    resumed = fresh_network(method)
    resumed_history = train(resumed, sampler, sampler, (), method, CPU, checkpoint)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert [epoch.loss for epoch in resumed_history] == [epoch.loss for epoch in history]
    assert len(drawn) <= 36 + 6


@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_retention_is_still_anchored_at_the_source(sampler, tmp_path, device):
    source, _ = trained(sampler, method_with(), device=device)
    moments = measure_inputs(source, sampler, method_with(), device)
    unbroken, resumed, checkpoint = copy.deepcopy(source), copy.deepcopy(source), Checkpoint(tmp_path / "c.pt", 0)
    first, whole = (method_with(max_epochs=epochs, batch_norm_momentum=0, learning_rate=0.1) for epochs in (1, 2))
    train(copy.deepcopy(source), sampler, sampler, (), first, device, checkpoint, moments)
    histories = [
        [(epoch.loss, epoch.validation_loss) for epoch in train(network, sampler, sampler, (), whole, device, *rest)]
        for network, rest in ((resumed, (checkpoint, moments)), (unbroken, (None, moments)))
    ]
    assert histories[0] == histories[1]
    assert not torch.equal(flat(resumed), flat(source))
    assert torch.equal(resumed.head.weight, source.head.weight)


def test_each_epoch_draws_new_patches_and_validates_on_the_same(sampler, monkeypatch):
    seen = {loop.TRAINING_STREAM: [], loop.VALIDATION_STREAM: []}

    def draw(index, seed, reach_px):
        pixels, labels = Sampler.draw(sampler, index, seed, reach_px)
        seen[seed[-1]].append(pixels.tobytes())
        return pixels, labels

    monkeypatch.setattr(sampler, "draw", draw)
    trained(sampler, method_with())
    assert [(len(patches), len(set(patches))) for patches in seen.values()] == [(16, 16), (8, 4)]


def test_the_best_epochs_weights_are_kept(sampler, monkeypatch):
    accuracies = iter([0.9, 0.9, 0.8, 0.7])
    monkeypatch.setattr(loop, "_validate", lambda *_: (0.0, next(accuracies)))
    after_one, _ = trained(sampler, method_with(max_epochs=1))
    stopped, history = trained(sampler, method_with(max_epochs=None, patience_epochs=2))
    assert [epoch.best for epoch in history] == [True, False, False]
    torch.testing.assert_close(stopped.state_dict(), after_one.state_dict(), rtol=0, atol=0)


def test_ewc_holds_the_weights_that_mattered(sampler):
    method = method_with(epoch_patches=60, max_epochs=1, schedule="cosine", ewc_weight=1)
    source, _ = trained(sampler, method_with())
    task = consolidate(source, sampler, method, CPU)
    importance = torch.cat([values.flatten() for values in task.fisher.values()])
    free, held = (
        importance @ (flat(trained(sampler, method, source, protected)[0]) - flat(source)) ** 2
        for protected in ([], [task])
    )
    assert held < free / 10


@pytest.mark.parametrize(("momentum", "moves"), [(0, False), (0.1, True)])
def test_batch_norm_statistics_move_in_every_epoch_unless_frozen(sampler, monkeypatch, momentum, moves):
    means = []

    def validate(network, *_):
        means.append(network.body[0].norm.running_mean.clone())
        return 0.0, 0.5

    monkeypatch.setattr(loop, "_validate", validate)
    trained(sampler, method_with(batch_norm_momentum=momentum))
    assert means[0].any() == (means[0] != means[1]).any() == moves


def test_cells_of_unknown_label_do_not_count():
    labels = torch.tensor([Label.TUMOUR, Label.NORMAL, Label.UNKNOWN])
    loss, right, cells = tally(torch.tensor([1.0, 1.0, 50.0]), labels).tolist()
    assert (loss, right, cells) == (pytest.approx(np.log1p(np.exp(-1)) + np.log1p(np.exp(1))), 1, 2)
