"""The four tests of Wiegreffe and Pinter (2019), for a model from ``xgame train``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from xgame import UsageError, notice, split_words
from xgame.toolkit import Experiment, limited
from xgame_models import _layers
from xgame_models._examples import Examples
from xgame_models._networks import Attentive, Output
from xgame_models._recipes import AttentionRecipe, recipe_for, require_positive
from xgame_models._train import labelled
from xgame_models._trainer import Schedule, Trainer, seeded
from xgame_torch.distances import jsd, kl, tvd

Record = dict[str, Any]

STRENGTHS = (1e-4, 5e-4, 2.5e-3, 1.25e-2)
"""The values of lambda for the adversary."""


@limited
@dataclass
class RetrainOptions:
    """The options of ``xgame attention --retrain``."""

    seeds: int = 8
    """The number of models to retrain with other random seeds."""
    epochs: int = 80
    """The maximum number of epochs. Only the adversaries may exceed the base model's limit."""

    def __post_init__(self) -> None:
        require_positive(vars(self))


@dataclass(frozen=True)
class _Answers:
    """One model's output, by document."""

    probabilities: dict[int, Tensor]
    weights: dict[int, Tensor]

    def of(self, indexes: Sequence[int]) -> tuple[Tensor, Tensor]:
        rows = [self.weights[i] for i in indexes]
        return torch.stack([self.probabilities[i] for i in indexes]), pad_sequence(rows, True)


class Retraining:
    """The tests of ``--retrain``. The constructor checks the arguments, and `run` trains."""

    def __init__(self, task: Experiment, options: RetrainOptions) -> None:
        classifier: Any = task.classifier
        if not isinstance(getattr(classifier, "network", None), Attentive):
            raise UsageError("--retrain needs a bilstm, cnn or average model from 'xgame train'.")
        if task.limit is not None:
            raise UsageError(
                "With --limit, the models of --retrain would train on less data than this one, "
                "so the comparison would be unfair. Drop --limit."
            )
        documents, self._splits = labelled(task.dataset)
        if "test" not in self._splits or not {d.label for d in documents} <= {*classifier.labels}:
            raise UsageError(
                "--retrain needs the train and test splits that the model was trained on, labelled "
                f"{', '.join(classifier.labels)}. Name their folder with --data."
            )
        self._base, self._options, self._seed = classifier.network, options, classifier.seed
        pairs, encode = self._base.reader is not None, classifier.vocabulary.encode
        words = partial(split_words, dictionary=classifier.dictionary)
        self._examples = Examples(
            classifier.vocabulary,
            encode([words(each.text) for each in documents]),
            encode([words(each.query or "") for each in documents]) if pairs else None,
            np.array([classifier.labels.index(each.label) for each in documents]),
            classifier.device,
        )
        recipe = recipe_for(classifier.name)
        assert isinstance(recipe, AttentionRecipe)
        self._recipe, schedule = recipe, recipe.schedule(pairs)
        if options.epochs < schedule.epochs:
            notice(
                f"The models of --retrain get {options.epochs} epochs, but this one had up to "
                f"{schedule.epochs}, so they may be undertrained."
            )
        self._schedule = replace(schedule, epochs=min(schedule.epochs, options.epochs))
        self._shape = classifier.vocabulary.width, len(classifier.labels)
        self._folder: Path | None = None

    def run(self, folder: Path | None) -> Record:
        """Train the models and return the results. A rerun resumes from ``folder``, if given."""
        self._folder, own = folder, (type(self._base.encoder), self._base.attention)
        base = self._answers(self._base, range(len(self._examples.texts)))
        uniform = self._against(base, self._trained("uniform", own[0], "uniform"), "test")
        others = [
            self._trained(f"seed-{n}", *own, shift=n) for n in range(1, self._options.seeds + 1)
        ]
        adversaries = [self._adversary(strength, base) for strength in STRENGTHS]
        allowed = np.mean([self._against(base, each, "validation")["tvd"] for each in others])
        trials = [self._against(base, each, "validation") for each in adversaries]
        # The guide is the adversary with the largest JSD, among those within the seeds' mean TVD.
        chosen = int(np.argmax([each["jsd"] * (each["tvd"] <= allowed) for each in trials]))
        guides = {
            "uniform": self._trained("mlp-uniform", _layers.Average, "uniform"),
            "learnt": self._trained("mlp-learnt", _layers.Average, own[1]),
            "base": self._trained("mlp-base", _layers.Average, own[1], guide=base),
            "adversary": self._trained(
                "mlp-adversary", _layers.Average, own[1], adversaries[chosen]
            ),
        }
        test = self._splits["test"]
        apart = np.array([self._distances(base, each, test) for each in others])
        spread, changes = np.median(apart[:, 0], axis=0), apart[:, 1].mean(axis=0)
        return {
            "documents": len(test),
            "f1": self._f1(base, test),
            "uniform": uniform,
            "seeds": {
                "models": [self._against(base, each, "test") for each in others],
                "jsd": float(spread.mean()),
                "tvd": float(changes.mean()),
                "by_document": [
                    [round(float(x), 4) for x in (base.weights[i].max(), distance, change)]
                    for i, distance, change in zip(test, spread, changes, strict=True)
                ],
            },
            "diagnostic_f1": {name: self._f1(each, test) for name, each in guides.items()},
            "adversaries": [
                {"lambda": strength, "chosen": n == chosen} | self._against(base, each, "test")
                for n, (strength, each) in enumerate(zip(STRENGTHS, adversaries, strict=True))
            ],
        }

    def _forward(self, network: Attentive, batch: Sequence[int], guide: _Answers | None) -> Output:
        text, query, _ = self._examples.batch(batch)
        return network.forward(text, query, guide.of(batch)[1] if guide else None)

    @torch.no_grad()
    def _answers(
        self, network: Attentive, indexes: Sequence[int], guide: _Answers | None = None
    ) -> _Answers:
        answers = _Answers({}, {})
        for batch in self._examples.in_order(indexes):
            output = self._forward(network, batch, guide)
            assert output.weights is not None
            for i, logits, weights in zip(batch, output.logits, output.weights, strict=True):
                answers.probabilities[i] = logits.softmax(0)
                answers.weights[i] = weights[: max(1, len(self._examples.texts[i]))]
        return answers

    def _f1(self, answers: _Answers, indexes: Sequence[int]) -> float:
        guesses = [int(answers.probabilities[i].argmax()) for i in indexes]
        return float(f1_score(self._examples.targets[list(indexes)], guesses, average="macro"))

    def _distances(self, a: _Answers, b: _Answers, indexes: Sequence[int]) -> list[list[float]]:
        (p, own), (q, other) = a.of(indexes), b.of(indexes)
        return [jsd(own, other).clamp(min=0).tolist(), tvd(p, q).tolist()]

    def _against(self, base: _Answers, other: _Answers, split: str) -> Record:
        distance, change = np.mean(self._distances(base, other, self._splits[split]), axis=1)
        f1 = self._f1(other, self._splits[split])
        return {"f1": f1, "jsd": float(distance), "tvd": float(change)}

    def _new(self, encoder: Any, attention: str, shift: int) -> Attentive:
        with seeded(self._seed + shift):
            pairs, tuned = self._base.reader is not None, len(getattr(self._base, "tuning", ()))
            own = self._recipe.hidden, self._recipe.scaled
            network = Attentive(encoder, *self._shape, attention, pairs, tuned, *own)
        return network.to(self._examples.device)

    def _fit(
        self,
        name: str,
        network: Attentive,
        schedule: Schedule,
        shift: int,
        *steps: Callable[..., Any],
    ) -> None:
        kept = (self._folder / f"{name}.safetensors", name) if self._folder else None
        trainer = Trainer(network, schedule, steps[0], steps[1], f"Training {name}", kept)
        trainer.run(self._examples, self._splits["train"], self._seed + shift)

    def _trained(
        self, name: str, encoder: Any, attention: str, guide: _Answers | None = None, shift: int = 0
    ) -> _Answers:
        """A model trained on the labels as the base was. A guide's weights replace its own."""
        network, validation = self._new(encoder, attention, shift), self._splits["validation"]

        def loss(batch: Sequence[int], _: float) -> Tensor:
            logits = self._forward(network, batch, guide).logits
            return cross_entropy(
                logits, torch.tensor(self._examples.targets[batch]).to(logits.device)
            )

        def validate() -> dict[str, float]:
            return {"score": self._f1(self._answers(network, validation, guide), validation)}

        self._fit(name, network, self._schedule, shift, loss, validate)
        return self._answers(network, validation + self._splits["test"], guide)

    def _adversary(self, strength: float, base: _Answers) -> _Answers:
        """A model trained to match the base model's predictions with different attention."""
        shift = self._options.seeds + 1
        network, losses = self._new(type(self._base.encoder), self._base.attention, shift), []

        def loss(batch: Sequence[int], _: float) -> Tensor:
            output, (answers, weights) = self._forward(network, batch, None), base.of(batch)
            assert output.weights is not None
            each = tvd(output.logits.softmax(1), answers) - strength * kl(output.weights, weights)
            losses.append(float(each.detach().mean()))
            return each.mean()

        def validate() -> dict[str, float]:
            score = -float(np.mean(losses))
            losses.clear()
            return {"score": score}

        schedule = replace(self._schedule, epochs=self._options.epochs, patience=10)
        self._fit(f"adversary-{strength:g}", network, schedule, shift, loss, validate)
        return self._answers(network, range(len(self._examples.texts)))
