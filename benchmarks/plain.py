"""The same network in plain float32 PyTorch, as the baselines run it."""

import torch


def plain_likelihood(network, images, orientations):
    logs = []
    for index in range(orientations):
        mirror, turns = divmod(index, 4)
        oriented = (images.flip(3) if mirror else images).rot90(turns, (2, 3)) if index else images
        log_odds = network.head(network.body(oriented * 2 - 1).float()).float().diff(dim=1)[:, 0].rot90(-turns, (1, 2))
        logs.append(torch.nn.functional.logsigmoid(log_odds.flip(2) if mirror else log_odds))
    return torch.stack(logs).mean(dim=0).exp()
