"""The alarm's rivals. Each gives a score for every query of an episode, higher when something seems wrong."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

Detector = Callable[[np.ndarray], np.ndarray]  # [query, hidden] to [query]

NEIGHBOURS, BANK = 5, 5000
WIDTH, STEPS, BATCH = 32, 120, 32


def embedding_distance(usual: Sequence[np.ndarray]) -> Detector:
    """The mean distance to the nearest activations of episodes in which nothing was wrong."""
    bank = np.concatenate(usual)
    bank = bank[np.random.default_rng(0).permutation(len(bank))[:BANK]]
    standardise = _standardiser(bank)
    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(bank)), algorithm="brute").fit(standardise(bank))
    return lambda episode: index.kneighbors(standardise(episode))[0].mean(axis=1)


def supervised(kind: Literal["mlp", "lstm"], episodes: Sequence[np.ndarray], bad: np.ndarray) -> Detector:
    """After SAFE (Gu et al.): an MLP whose scores are averaged over time, or an LSTM, taught each episode's label."""
    standardise = _standardiser(np.concatenate(episodes))
    series = [torch.from_numpy(standardise(episode)) for episode in episodes]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        width = series[0].shape[1]
        body = (
            nn.LSTM(width, WIDTH, batch_first=True)
            if kind == "lstm"
            else nn.Sequential(nn.Linear(width, WIDTH), nn.ReLU())
        )
        head = nn.Linear(WIDTH, 1)

    def logits(batch: Tensor) -> Tensor:
        if kind == "lstm":
            return head(body(batch)[0])[..., 0]
        return head(body(batch))[..., 0].cumsum(dim=1) / torch.arange(1, batch.shape[1] + 1)

    optimiser = torch.optim.AdamW([*body.parameters(), *head.parameters()], 5e-3, weight_decay=0.1)
    balanced, rng = 0.5 / np.where(bad, bad.sum(), (~bad).sum()), np.random.default_rng(0)
    for _ in range(STEPS):
        chosen = rng.choice(len(series), BATCH, p=balanced)
        scores = logits(nn.utils.rnn.pad_sequence([series[number] for number in chosen], batch_first=True))
        real = torch.arange(scores.shape[1]) < torch.tensor([len(series[number]) for number in chosen])[:, None]
        labels = torch.tensor(bad[chosen], dtype=torch.float32)[:, None].expand_as(scores)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(scores[real], labels[real]).backward()
        optimiser.step()
    return lambda episode: logits(torch.from_numpy(standardise(episode))[None])[0].detach().numpy()


def _standardiser(activations: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    scaler = StandardScaler().fit(activations)
    return lambda values: scaler.transform(values).astype(np.float32)
