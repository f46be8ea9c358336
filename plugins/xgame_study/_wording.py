"""The organiser's wording file over the defaults, and the labels as people see them."""

import json
import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from xgame import UsageError, notice
from xgame.readers import plain_label, unknown
from xgame.toolkit import printable
from xgame_study._defaults import default_description, default_texts
from xgame_study._store import Folder, Record

MOST_KEYS = 9
"""With more labels there is a search field, and no key answers."""
BULLET = "\u2022 "
"""Starts the line of each label at the top of a sheet."""

_NAMES, _DESCRIPTIONS = "label_names", "label_descriptions"
_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_MAY_BE_EMPTY = {"consent", "privacy", "how_to_answer", "sheet_consent"}
_COLUMNS = ("sheet_item", "sheet_words", "query_heading", "sheet_choices", "sheet_answer")
_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}


@dataclass(frozen=True)
class Choice:
    index: int
    """Among the classifier's labels."""
    name: str
    description: str
    key: str


class Wording:
    def __init__(self, plan: Record, given: Record | None) -> None:
        given = given or {}
        self.texts = {key: given.get(key, text) for key, text in default_texts(plan).items()}
        if "direction" not in given and self["language"].split("-")[0].lower() in _RIGHT_TO_LEFT:
            self.texts["direction"] = "rtl"
        labels = [plan["labels"][index] for index in plan["offered"]]
        names = [given.get(_NAMES, {}).get(label, label) for label in labels]
        described = given.get(_DESCRIPTIONS, {})
        descriptions = [described.get(each, default_description(plan, each)) for each in labels]
        self.choices = list(map(Choice, plan["offered"], names, descriptions, keys(names)))
        self.many = len(self.choices) > MOST_KEYS
        self.listed = " / ".join(names)

    def __getitem__(self, key: str) -> str:
        return str(self.texts[key])

    def fill(self, key: str, **values: object) -> str:
        return _PLACEHOLDER.sub(lambda found: str(values[found[1]]), self[key])

    def name(self, index: int) -> str:
        return next(choice.name for choice in self.choices if choice.index == index)


def keys(names: list[str]) -> list[str]:
    """A digit for each label, or none. No digit answers with a label that shows another number."""
    if len(names) <= MOST_KEYS:
        if not any(character.isdigit() for character in "".join(names)):
            return [str(number + 1) for number in range(len(names))]
        found = [re.fullmatch(r"[\w ]*?(?<!\d)([0-9])[^\d]*", name) for name in names]
        own = [each[1] for each in found if each and sum(map(str.isdigit, each[0])) == 1]
        if len(set(own)) == len(names):
            return own
    return [""] * len(names)


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    """A label or heading without the quotes, punctuation and case that people may change."""
    bare = text.strip().strip("'\"\u2018\u2019\u201c\u201d").rstrip(".!\u3002")
    return plain_label(bare or text).casefold()


def read_wording(file: Folder, plan: Record) -> Record:
    """The checked content of a wording file."""
    try:
        content = Path(file).read_bytes()
        given = tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check --wording.") from error
    except UnicodeError as error:
        raise UsageError(f"{file} is not in UTF-8. Save it in that encoding.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'{file} is not TOML: {error}. Write each text as name = "text", with straight '
            "quotes. 'xgame study wording' prints a file to start from."
        ) from error
    try:
        _check_texts(given, plan)
        _check_labels(given, plan)
    except UsageError as error:
        raise UsageError(f"In {file}: {error}") from error
    return given


def _check_texts(given: Record, plan: Record) -> None:
    defaults = default_texts(plan)
    if not given:
        raise UsageError("There is no text. 'xgame study wording' prints a file to start from.")
    for key, text in given.items():
        if key in (_NAMES, _DESCRIPTIONS):
            continue
        if key not in defaults:
            raise unknown("text", key, [*defaults, _NAMES, _DESCRIPTIONS])
        if not isinstance(text, str) or not (text.strip() or (not text and key in _MAY_BE_EMPTY)):
            raise UsageError(f"{key} must be a text in quotes, but it is {text!r}.")
        allowed, used = (set(_PLACEHOLDER.findall(each)) for each in (defaults[key], text))
        if allowed and (used - allowed or "label" in allowed - used):
            listed = " and ".join(f"{{{name}}}" for name in sorted(allowed))
            raise UsageError(
                f"{key} takes {listed}, written exactly like that, but it is {text!r}."
            )
    wording = Wording(plan, {key: given[key] for key in given.keys() & defaults})
    if wording["direction"] not in ("ltr", "rtl"):
        raise UsageError(f"direction is ltr or rtl, not {wording['direction']!r}.")
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", wording["language"]):
        raise UsageError(f"language is a tag such as de or zh-CN, not {wording['language']!r}.")
    if len({folded(wording[key]) for key in _COLUMNS}) < len(_COLUMNS):
        raise UsageError(f"{', '.join(_COLUMNS)} head the columns of a sheet, and must differ.")


def _check_labels(given: Record, plan: Record) -> None:
    labels = plan["labels"]
    for table in (_NAMES, _DESCRIPTIONS):
        if not isinstance(entries := given.get(table, {}), dict):
            raise UsageError(f'{table} must be a table: [{table}], then lines of label = "text".')
        for label, text in entries.items():
            if label not in labels and label in default_texts(plan):
                raise UsageError(f"{label} is under [{table}]. Move it above that line.")
            if label not in labels:
                raise unknown("label", label, labels)
            if not isinstance(text, str) or (table == _NAMES and not text.strip()):
                raise UsageError(f"[{table}] needs a text in quotes for {label!r}, not {text!r}.")
    names = given.get(_NAMES, {})
    for label, name in names.items():
        others = (each for o in labels if o != label for each in (o, names.get(o, o)))
        if name != label and folded(name) in map(folded, others):
            raise UsageError(f"The name {name!r} would stand for two labels. Choose another.")


def warn_of_bare_labels(wording: Wording) -> None:
    bare = [
        choice.name
        for choice in wording.choices
        if not choice.description and re.fullmatch(r"(?i)((label|class)\W?_?)?[\d\W]+", choice.name)
    ]
    if bare:
        notice(
            f"The labels {', '.join(bare[:5])}{', ...' * (len(bare) > 5)} are bare numbers or "
            "symbols, so people cannot know what they mean. Name or describe them in a --wording "
            "file, which 'xgame study wording' prints."
        )


def warn_of_english(plan: Record, given: Record | None) -> None:
    texts, defaults = Wording(plan, given).texts, default_texts(plan)
    left = [key for key, text in defaults.items() if text and text == texts[key]]
    left = [key for key in left if key != "direction"]
    if left and texts["language"].split("-")[0].lower() != "en":
        notice(
            f"The language is {texts['language']}, but these texts are still in English: "
            f"{', '.join(left)}. 'xgame study wording' prints them."
        )


def as_toml(plan: Record, given: Record | None) -> str:
    """A wording file that holds every text. A default direction is left to follow the language."""
    wording = Wording(plan, given)

    def quoted(text: str) -> str:
        """Control characters are escaped."""
        spelled = json.dumps(text, ensure_ascii=False)
        return "".join(c if printable(c) == c else f"\\u{ord(c):04x}" for c in spelled)

    lines = [
        "# The texts shown to participants. A line that you delete keeps its default.",
        '# Texts are plain text. For several paragraphs, put them between """ and """.',
    ]
    for key, text in wording.texts.items():
        automatic = key == "direction" and key not in (given or {})
        lines.append(f"{'# ' * automatic}{key} = {quoted(text)}")
    for table, part in ((_NAMES, "name"), (_DESCRIPTIONS, "description")):
        lines += ["", f"[{table}]"]
        lines += (
            f"{quoted(plan['labels'][choice.index])} = {quoted(getattr(choice, part))}"
            for choice in wording.choices
        )
    return "\n".join(lines)
