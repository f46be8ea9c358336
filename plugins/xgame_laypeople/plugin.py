"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_laypeople() -> list[Entry]:
    return [
        Entry("bow", "xgame_laypeople._linear:BagOfWords", "A linear model of the word counts."),
        Entry(
            "vectors",
            "xgame_laypeople._vectors:Vectors",
            "A linear model of the words and their pretrained vectors. It needs few documents.",
        ),
        Entry("llm:", "xgame_laypeople._language:LanguageModel", "A local instruction model."),
        Entry(
            "openai:",
            "xgame_laypeople._language:Server",
            "A language model behind a server, at :base_url=.",
        ),
    ]
