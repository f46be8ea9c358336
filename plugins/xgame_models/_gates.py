"""Gates that open and close words, and the penalties that keep most of them closed."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus


@dataclass(frozen=True)
class HardKumaraswamy:
    """Bastings et al. (2019): a Kumaraswamy(a, b), stretched to (-0.1, 1.1) and clipped."""

    a: Tensor
    b: Tensor

    def _below(self, t: float) -> Tensor:
        """``F(t) = 1 - (1 - t^a)^b`` of the unstretched variable."""
        return -torch.expm1(
            self.b * torch.log((-torch.expm1(self.a * math.log(t))).clamp(min=1e-30))
        )

    def cdf(self, z: float) -> Tensor:
        """``P(gate <= z)`` for ``0 <= z < 1``. At 0 this is the probability of a closed gate."""
        return self._below((z + 0.1) / 1.2)

    def sample(self) -> Tensor:
        """Differentiable in a and b."""
        u = torch.empty_like(self.a).uniform_(0.001, 0.999)
        inner = (-torch.expm1(torch.log1p(-u) / self.b)).clamp(min=1e-30)
        return (1.2 * torch.exp(inner.log() / self.a) - 0.1).clamp(0, 1)

    def likeliest(self) -> Tensor:
        """0, 1, or the unstretched mean: whichever case is the most probable."""
        closed, opened = self.cdf(0), 1 - self._below(11 / 12)
        between = 1 - closed - opened
        a, b = 1 + 1 / self.a.cpu().double(), self.b.cpu().double()
        mean = (b * torch.exp(a.lgamma() + b.lgamma() - (a + b).lgamma())).to(self.a)
        return torch.where(between > torch.maximum(closed, opened), mean, opened > closed)


class Gates(nn.Module):
    """Turns ``[documents, ..., parameters]`` scores into gates. ``mask`` is false for padding."""

    parameters_per_gate: int
    samples = 1
    """Gate samples per document in a training step. The batch is repeated once per sample."""

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:
        """A sample in training, and the most probable gates otherwise."""
        raise NotImplementedError

    def loss(
        self, errors: Tensor, done: float, scores: Tensor, gates: Tensor, mask: Tensor
    ) -> Tensor:
        """The training loss, from each document's cross-entropy and the share of training done."""
        raise NotImplementedError

    def cost(self, opened: float, rate: float) -> float:
        """The penalty on a validation score, for the mean number and share of open gates."""
        raise NotImplementedError


class Bernoulli(Gates):
    """Lei et al. (2016): REINFORCE on ``cross-entropy + sparsity * open gates``.

    As published, the gates often all close before the classifier has learnt to use a word, and
    then never reopen. So here the penalty is taken in expectation and rises over the first tenth
    of training, a running mean is subtracted from the cross-entropy, and a small L2 penalty on
    the scores keeps every gate's probability away from 0 and 1.

    A document's difficulty affects its cross-entropy far more than any one gate does. With several
    ``samples``, the baseline is the mean of the document's other samples, which removes that noise.
    """

    parameters_per_gate = 1
    baseline: Tensor

    def __init__(self, sparsity: float, samples: int = 1) -> None:
        super().__init__()
        self.sparsity, self.samples = sparsity, samples
        self.register_buffer("baseline", torch.tensor(0.0))

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:
        chances = scores[..., 0].detach().sigmoid()
        return (torch.bernoulli(chances) if self.training else (chances >= 0.5).to(scores)) * mask

    def loss(
        self, errors: Tensor, done: float, scores: Tensor, gates: Tensor, mask: Tensor
    ) -> Tensor:
        scores, cost = scores[..., 0], errors.detach()
        self.baseline = torch.lerp(self.baseline, cost.mean(), 0.1 if self.baseline else 1.0)
        surprise = binary_cross_entropy_with_logits(scores, gates, reduction="none")
        baseline, draws = self.baseline, cost.view(self.samples, -1)
        if self.samples > 1:
            baseline = ((draws.sum(dim=0) - draws) / (self.samples - 1)).flatten()
        advantage = (baseline - cost).view(-1, *[1] * (scores.ndim - 1))
        penalty = self.sparsity * (min(1, 10 * done) * scores.sigmoid() + scores**2 / 100)
        return errors.mean() + ((advantage * surprise + penalty) * mask).sum() / len(errors)

    def cost(self, opened: float, rate: float) -> float:
        return self.sparsity * opened


class HardKuma(Gates):
    """A Lagrange multiplier holds the expected share of open gates near ``target``.

    As published, the multiplier keeps growing while the gates are all open, and then closes them
    permanently. So here the squared gap is added to the loss (an augmented Lagrangian), and the
    target decreases from 0.8 over the first third of training.
    """

    parameters_per_gate = 2
    multiplier: Tensor
    drift: Tensor

    def __init__(self, target: float, multiplier: float, pace: float, floor: float) -> None:
        super().__init__()
        self.target, self.pace, self.floor = target, pace, floor
        self.register_buffer("multiplier", torch.tensor(multiplier))
        self.register_buffer("drift", torch.tensor(0.0))

    def _distribution(self, scores: Tensor) -> HardKumaraswamy:
        return HardKumaraswamy(*softplus(scores).clamp(self.floor, 100).unbind(dim=-1))

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:
        distribution = self._distribution(scores)
        return (distribution.sample() if self.training else distribution.likeliest()) * mask

    def loss(
        self, errors: Tensor, done: float, scores: Tensor, gates: Tensor, mask: Tensor
    ) -> Tensor:
        opened = ((1 - self._distribution(scores).cdf(0)) * mask).flatten(1).sum(dim=1)
        rate = (opened / mask.flatten(1).sum(dim=1).clamp(min=1)).mean()
        gap = rate - self.target - max(0.0, 0.8 - self.target) * max(0.0, 1 - 3 * done)
        self.drift = torch.lerp(self.drift, gap.detach(), 0.01)
        self.multiplier = (self.multiplier * torch.exp(self.pace * self.drift)).clamp(1e-12, 1e4)
        return errors.mean() + self.multiplier * gap + 5 * gap**2

    def cost(self, opened: float, rate: float) -> float:
        """Keeps an early epoch, with most gates still open, from being chosen as the best."""
        return 10 * max(0.0, rate - 1.1 * self.target)
