"""Trains a model on the device that PJRT_DEVICE names, and in eager PyTorch. It prints their losses and times.

PJRT_DEVICE=RABBET python train.py cnn
"""

import copy
import json
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch_xla
from torch import Tensor, nn

STEPS, CLASSES = 30, 10

Task = tuple[nn.Module, Tensor, Tensor]  # A model, its inputs and their labels.


def mlp() -> Task:
    model = nn.Sequential(nn.Linear(784, 512), nn.GELU(), nn.Linear(512, 512), nn.GELU(), nn.Linear(512, CLASSES))
    return model, torch.randn(128, 784), torch.randint(CLASSES, (128,))


def cnn() -> Task:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    head = nn.Flatten(), nn.Dropout(0.25), nn.Linear(32 * 8 * 8, CLASSES)
    model = nn.Sequential(*block(3, 16), *block(16, 32), *head)
    return model, torch.randn(32, 3, 32, 32), torch.randint(CLASSES, (32,))


class LanguageModel(nn.Module):
    def __init__(self, words: int, length: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.positions = nn.Parameter(torch.randn(length, width))
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(width, words)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(length))

    def forward(self, tokens: Tensor) -> Tensor:
        states = self.layers(self.embedding(tokens) + self.positions, self.mask, is_causal=True)
        return self.head(states).flatten(0, 1)


def transformer() -> Task:
    tokens = torch.randint(256, (16, 65))
    return LanguageModel(256, 64, 128), tokens[:, :-1].contiguous(), tokens[:, 1:].flatten()


def train(model: nn.Module, inputs: Tensor, labels: Tensor, end_step: Callable[[], None]) -> dict[str, object]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    losses, seconds = [], []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        end_step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    # The first step makes the momentum, so the second is another program.
    return {"losses": losses, "first_two_steps": sum(seconds[:2]), "step": statistics.median(seconds[STEPS // 2 :])}


def main(name: str) -> None:
    torch.manual_seed(0)
    model, inputs, labels = {"mlp": mlp, "cnn": cnn, "transformer": transformer}[name]()
    device = torch_xla.device()
    twin = copy.deepcopy(model).to(device)

    # The two sides have different random numbers, so the eager one replays the masks that dropout drew on the device.
    masks: list[Tensor] = []
    for eager, compiled in zip(model.modules(), twin.modules(), strict=True):
        if isinstance(eager, nn.Dropout) and eager.p > 0:
            compiled.register_forward_hook(lambda _, x, y: masks.append((y != 0) | (x[0] == 0)))
            eager.forward = lambda x, kept=1 - eager.p: x * masks.pop(0) / kept

    on_device = train(twin, inputs.to(device), labels.to(device), lambda: torch_xla.sync(wait=True))
    masks[:] = [mask.cpu() for mask in masks]
    print(json.dumps({"device": on_device, "eager": train(model, inputs, labels, lambda: None)}))


if __name__ == "__main__":
    main(sys.argv[1])
