"""``xgame train``."""

from typing import Any

import click

from xgame.cli import flags, print_json, print_text


@click.command()
@click.option(
    "--model",
    metavar="NAME",
    required=True,
    help="bow, bilstm, cnn, average, bernoulli, hardkuma or translator. "
    "Each takes :epochs=, :patience=, :batch=, :lr= and :precision=fp32|bf16. "
    "bilstm, cnn, average and translator also take :attention=softmax|entmax|sparsemax|uniform.",
)
@click.option("--data", metavar="SOURCE", required=True, help="Labelled documents.")
@click.option("--out", metavar="DIR", required=True, help="The folder for the model.")
@click.option("--overwrite", is_flag=True, help="Replace another trained model in --out.")
@click.option(
    "--vectors",
    metavar="V",
    help="A GloVe, word2vec or fastText text file, spacy:NAME, a Hugging Face encoder, "
    "or random:WIDTH. [default: all-MiniLM-L6-v2]",
)
@click.option("--device", metavar="D", help="cpu, cuda, cuda:1... [default: CUDA if present]")
@flags.sample_flags
@flags.json_flag
@flags.column_flags
def train(as_json: bool, **options: Any) -> None:
    """Train one of the classifiers of Treviso and Martins (2020).

    After an interruption, the same command resumes from the last finished epoch.
    """
    from xgame_models import _train

    result = _train.train(**{name: value for name, value in options.items() if value is not None})
    if as_json:
        print_json(result)
        return
    trained = f"Trained for {result['epochs']} epoch{'s' * (result['epochs'] != 1)}."
    if "bleu" in result:
        scores = ", ".join(
            f"{x:.1f} on {name}" for name, x in result["bleu"].items() if x is not None
        )
        print_text(
            f"{trained} BLEU: {scores} ({result['signature']}).\n"
            f"Next: xgame translation --model {result['out']}"
        )
        return
    shares = [
        f"{share:.1%} on {name}" for name, share in result["accuracy"].items() if share is not None
    ]
    print_text(
        f"{trained} Accuracy: {', '.join(shares)}.\n"
        f"Next: xgame evaluate --classifier {result['out']}"
    )
