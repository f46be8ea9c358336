"""What people call their columns and splits. Names are compared in the form `key` gives."""

import re
import unicodedata
from collections.abc import Sequence


def key(name: object) -> str:
    """Lower case, without accents, with single spaces between words: "Text_A" is "text a"."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(c)
    )
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", plain)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def same_name(given: object, column: str | int, columns: Sequence[str | int]) -> bool:
    """Whether a flag's value names just this column, by name or by number."""
    if isinstance(given, list | tuple):
        return len(given) == 1 and same_name(given[0], column, columns)
    numbered = column in columns and str(given) == str(columns.index(column))
    return numbered or str(given).strip().casefold() == str(column).strip().casefold()


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(key, names.split()))


TEXT = _keys("text texts premise context passage texte texto testo tekst metin текст 文本 テキスト")
ALSO_TEXT = _keys(
    """sentence review content body comment tweet message document description paragraph article
    abstract utterance post input phrase string sms feedback satz kommentar inhalt commentaire
    avis comentario reseña frase recensione yorum görüş отзыв 评论 内容 本文 レビュー 리뷰 문장"""
)
QUERY = _keys("hypothesis question query text_pair")
ANSWER = _keys("answer answers")
UNITS = {
    "phrases": _keys("phrases"),
    "sentences": _keys("sentences"),
    "paragraphs": _keys("paragraphs passages documents"),
}
PASSAGES = _keys("passages contexts documents docs ctxs context paragraphs retrieved_contexts")
TOKENS = _keys("tokens words")
TAGS = _keys("tags tag ner pos upos labels")
TITLE = _keys("title headline subject summary")
LABEL = _keys("label labels gold_label gold true_label")
ALSO_LABEL = _keys(
    """class class_index target y sentiment category polarity answer intent topic emotion
    is_duplicate klasse kategorie classe catégorie étiquette etiqueta clase categoría etichetta
    etiket sınıf метка класс 标签 类别 ラベル 레이블"""
)
LABEL_LISTS = _keys("cats categories classes tags topics emotions annotations responses choices")
RATING = _keys("rating stars score quality")
NEVER_LABEL = _keys(
    """id idx index unnamed split fold set lang language source date time year user author group
    prediction predicted pred truncated note notes annotator file filename"""
)
KNOWN = TEXT | ALSO_TEXT | QUERY | TITLE | LABEL | ALSO_LABEL | RATING | _keys("id idx index date")

SPLITS = {
    "train": _keys("train training"),
    "validation": _keys("validation valid val dev development eval"),
    "test": _keys("test testing"),
}


def split_named(name: object) -> str | None:
    """The split that a file, folder or key such as "reviews_DEV" stands for."""
    found = [split for split, names in SPLITS.items() if names & set(key(name).split())]
    return found[0] if len(found) == 1 else None
