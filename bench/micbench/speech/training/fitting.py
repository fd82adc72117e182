"""The training loop that every model shares: timed by the clock, checkpointed, resumable."""

import copy
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

log = logging.getLogger(__name__)

WARM_UP_STEPS = 60
DECAY_SHARE = 0.7
CHECKS, MOST_UNCHECKED_S = 12, 240
AVERAGING = 0.99
# Applied in turn, these odd polynomials take every singular value from 0.012 to 1 close to 1.
QUINTICS = ((7.794, -21.379, 14.872), (3.472, -2.456, 0.461), (2.524, -1.761, 0.385), (1.91, -1.251, 0.346))


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al., 2024), for kernels as well as matrices."""

    def __init__(self, weights: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.08)
            update = _orthogonalise(weight.grad.lerp(momentum, 0.92).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            # This scale gives an update the size of Adam's, so that one rate serves both.
            weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for a, b, c in QUINTICS:
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _optimisers(model: nn.Module, rate: float, weight_decay: float) -> list[torch.optim.Optimizer]:
    def is_matrix(name: str, weight: nn.Parameter) -> bool:
        return "weight" in name and weight.ndim > 1 and min(weight.flatten(1).shape) >= 8

    matrices = [weight for name, weight in model.named_parameters() if is_matrix(name, weight)]
    others = [weight for name, weight in model.named_parameters() if not is_matrix(name, weight)]
    return [Muon(matrices, rate, weight_decay), torch.optim.Adam(others, rate, (0.9, 0.98), fused=True)]


def fit(
    model: nn.Module,
    batch_loss: Callable[[], torch.Tensor],
    validate: Callable[[nn.Module], float] | None,
    checkpoint: Path,
    *,
    minutes: float,
    rate: float,
    weight_decay: float = 0.05,
    also_saved: Sequence[nn.Module | torch.optim.Optimizer] = (),
) -> None:
    """Train until the checkpoint has had `minutes` in all, and leave the best weights in the model.

    The best are the running average of the weights at the check where `validate` was highest, or
    without it at the last.
    """
    optimisers = _optimisers(model, rate, weight_decay)
    average = copy.deepcopy(model).eval()
    parts: list = [model, average, *optimisers, *also_saved]
    progress: dict = {"step": 0, "spent_s": 0.0, "score": -torch.inf, "best": model.state_dict()}
    if checkpoint.exists():
        progress, states = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    start_s = time.monotonic() - progress["spent_s"]
    while progress["spent_s"] < 60 * minutes:
        check_at_s = min(progress["spent_s"] + min(60 * minutes / CHECKS, MOST_UNCHECKED_S), 60 * minutes)
        losses = []
        while progress["spent_s"] < check_at_s:
            progress["step"] += 1
            left = 1 - progress["spent_s"] / (60 * minutes)
            rate_now = rate * min(progress["step"] / WARM_UP_STEPS, 1, left / DECAY_SHARE)
            losses.append(_step(model, batch_loss(), optimisers, rate_now))
            _follow(average, model, max(1 - AVERAGING, 1 / progress["step"] ** 0.6))
            progress["spent_s"] = time.monotonic() - start_s
        with torch.no_grad():
            score = validate(average) if validate else -torch.inf
        log.info(
            "%.1f min, step %d: loss %.3f%s",
            *(progress["spent_s"] / 60, progress["step"], torch.stack(losses).mean()),
            f", held-out score {score:.3f}" if validate else "",
        )
        if score >= progress["score"]:
            progress |= {"score": score, "best": copy.deepcopy(average.state_dict())}
        torch.save((progress, [part.state_dict() for part in parts]), checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
    model.load_state_dict(progress["best"])
    model.eval()


def _step(
    model: nn.Module, loss: torch.Tensor, optimisers: list[torch.optim.Optimizer], rate: float
) -> torch.Tensor:
    """It reads no result, so a GPU is given the next step while it works on this one."""
    model.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 3.0)
    for weight in model.parameters():
        if weight.grad is not None:
            weight.grad.nan_to_num_(0, 0, 0)  # One bad batch must not end the training.
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
    return loss.detach()


@torch.no_grad()
def _follow(average: nn.Module, model: nn.Module, share: float) -> None:
    for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
        mean.lerp_(weight, share)
    for kept, buffer in zip(average.buffers(), model.buffers(), strict=True):
        kept.copy_(buffer)
