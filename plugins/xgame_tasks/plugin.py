"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl

_LINES = {
    "regression": "A score or a similarity. With :side=query, the query's words are explained.",
    "tagging": "Each entity that a tagger finds. It takes :hide_entity=true and :aggregation=.",
    "answering": "The span that answers a question. It takes :max_tokens=.",
}


@hookimpl
def xgame_tasks() -> list[Entry]:
    return [Entry(name, f"xgame_tasks._loading:{name}", line) for name, line in _LINES.items()]
