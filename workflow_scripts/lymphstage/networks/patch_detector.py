"""A timm classifier as a detector that slides over the tissue."""

import torch
from torch import Tensor

from lymphstage.networks.backbones import Classifier
from lymphstage.networks.detector import Detector
from lymphstage.project.settings import NetworkSettings

BATCH_PX = {"cpu": 500_000, "cuda": 10_000_000}


class PatchDetector(Detector):
    def __init__(self, settings: NetworkSettings, classifier: Classifier) -> None:
        super().__init__(settings)
        self.classifier = classifier

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(images)[..., None]

    def scan(self, image: Tensor, wanted: Tensor) -> Tensor:
        side, stride = self.settings.patch_px, self.settings.stride_px
        patches = image.permute(1, 2, 0).unfold(0, side, stride).unfold(1, side, stride)
        log_odds = torch.zeros(wanted.shape, device=image.device)
        for cells in wanted.nonzero().to(image.device).split(max(BATCH_PX[image.device.type] // side**2, 1)):
            rows, columns = cells.T
            log_odds[rows, columns] = self(
                patches[rows, columns].contiguous(memory_format=torch.channels_last)
            ).flatten()
        return log_odds

    def freeze_encoder(self) -> None:
        self.classifier.encoder.requires_grad_(False).eval()
