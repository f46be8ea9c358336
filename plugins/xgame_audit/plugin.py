"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl

KINDS = ("stop-words", "length", "typical", "mixed")


def _entries(*lines: tuple[str, str, str]) -> list[Entry]:
    return [Entry(name, f"xgame_audit._{target}", line) for name, target, line in lines]


@hookimpl
def xgame_checks() -> list[Entry]:
    return _entries(
        ("private-code", "checks:private_code", "Does only its own layperson understand it?"),
        ("encodes-label", "checks:encodes_label", "Do its words follow the name of the class?"),
        ("ignores-model", "checks:ignores_model", "Would it say the same of any model?"),
    )


@hookimpl
def xgame_metrics() -> list[Entry]:
    line = "How much of the model's response to hiding words the message accounts for."
    others = _entries(
        ("comprehensiveness", "faithfulness:Comprehensiveness", "What hiding the message does."),
        ("sufficiency", "faithfulness:Sufficiency", "What hiding all other words does."),
        ("flips", "faithfulness:Flips", "How often hiding the message changes the decision."),
        ("plausibility", "highlights:Plausibility", "Token F1 with the words that people marked."),
        ("neutral-csr", "neutral:neutral_csr", "CSR by a layperson that only knows random words."),
    )
    return [Entry("fidelity", "xgame_audit._fidelity:Fidelity", line, default=True), *others]


@hookimpl
def xgame_measures() -> list[Entry]:
    return _entries(
        ("faithfulness", "faithfulness:measure", "Comprehensiveness, sufficiency and their AOPC."),
        ("highlights", "highlights:measure", "Agreement with the words that people marked."),
        ("mistakes", "measures:mistakes", "CSR where the classifier is wrong."),
        ("agreement", "measures:agreement", "How far it picks the words that the others pick."),
        ("stability", "measures:stability", "How far another seed gives the same words."),
    )


@hookimpl
def xgame_explainers() -> list[Entry]:
    line = f"A control that cheats: cheat:kind={'|'.join(KINDS)}."
    names = [f"cheat:kind={kind}" for kind in KINDS]
    return [Entry("cheat", "xgame_audit._cheats:Cheat", line, checked_as=names)]
