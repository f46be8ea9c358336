"""How often does the translation game find a difference between explainers that are equal?

    python benchmarks/calibration_translation.py MODEL DATA [--limit 2000] [--copies 12]

Each explainer is the last layer's attention under noise of its own, so they differ only by chance:
in their messages, and in what their laypeople make of them. With honest tests, the differences
are no larger than their standard errors say.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from xgame_translation import View, evaluate


@dataclass
class Noisy:
    nth: int

    needs = ("attention",)

    def explain(self, view: View) -> Iterator[np.ndarray]:
        exact = view.to_words(list(view.attention[:, -1].mean(axis=1)))
        for generator, scores in zip(view.generators, exact, strict=True):
            yield scores * generator.lognormal(0, 0.5, (self.nth + 1, *scores.shape))[-1]


@click.command(help=__doc__)
@click.argument("model")
@click.argument("data")
@click.option("--limit", default=2000)
@click.option("--copies", default=12)
@click.option("-k", default=3)
@click.option("--layperson", default="paper:epochs=5")
def main(model: str, data: str, limit: int, copies: int, k: int, layperson: str) -> None:
    equals = {f"copy {n}": Noisy(n) for n in range(copies)}
    run = evaluate(model, data, equals, k=k, layperson=layperson, limit=limit, out=False)
    pairs = [each for each in run.comparisons if {each["a"], each["b"]} <= equals.keys()]
    false = sum(each["p"] < 0.05 for each in pairs)
    seen = np.sqrt(np.mean([each["difference"] ** 2 for each in pairs]))
    said = np.mean([np.ptp(each["interval"]) / (2 * 1.96) for each in pairs])
    click.echo(f"{run}\n\n{false} of {len(pairs)} pairs differ at the 5% level.")
    click.echo(f"Typical difference: {100 * seen:.2f} points. Standard error: {100 * said:.2f}.")


if __name__ == "__main__":
    main()
