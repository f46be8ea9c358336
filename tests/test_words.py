import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xgame import split_words
from xgame._base.words import align, text_without, word_spans

FAMILY = "👨\u200d👩\u200d👧"
SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's not $3.50, is it?", ["It's", "not", "$", "3.50", ",", "is", "it", "?"]),
        ("", []),
        (" \t\n\u200b\xa0", []),
        ("!!!", ["!", "!", "!"]),
        ("...a\tb\r\nc\u200bd\xa0e\u202f!", [".", ".", ".", "a", "b", "c", "d", "e", "!"]),
        ("\ufeffgood\u200e", ["good"]),
        ("我喜欢电影。", ["我", "喜欢", "电影", "。"]),
        ("この映画はとても面白い", ["この", "映画", "は", "とても", "面白い"]),
        ("コンピューターゲーム", ["コンピューター", "ゲーム"]),
        ("อาหารอร่อยมาก", ["อาหาร", "อร่อย", "มาก"]),
        ("ພາສາລາວ", ["ພາສາ", "ລາວ"]),
        ("ខ្ញុំស្រលាញ់អ្នក", ["ខ្ញុំ", "ស្រលាញ់", "អ្នក"]),
        ("ကျောင်းသွားမယ်", ["ကျောင်း", "သွား", "မယ်"]),
        ("😀𠮷电影it's3.5อร่อย!", ["😀", "𠮷", "电影", "it's3.5", "อร่อย", "!"]),
        ("좋은 영화", ["좋은", "영화"]),
        ("cafe\u0301 می\u200cخواهم", ["cafe\u0301", "می\u200cخواهم"]),
        (f"{FAMILY}👍🏽🇫🇷🇩🇪{SCOTLAND}", [FAMILY, "👍🏽", "🇫🇷", "🇩🇪", SCOTLAND]),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


def test_without_the_dictionary_scripts_without_spaces_are_cut_into_letters():
    assert split_words("喜欢 อร่อย", dictionary=False) == ["喜", "欢", "อ", "ร่", "อ", "ย"]


@given(st.text(st.characters(max_codepoint=0xDFF) | st.sampled_from("좋은👍\u200d\ufe0f")))
def test_the_dictionary_leaves_scripts_with_spaces_alone(text):
    assert split_words(text) == split_words(text, dictionary=False)


@given(st.text(st.characters() | st.sampled_from("电影𠮷อร่ยゲームの\u200d\ufe0f")))
def test_words_are_ordered_slices_that_hold_every_letter(text):
    end, left = 0, ""
    for (start, stop), word in zip(word_spans(text), split_words(text), strict=True):
        assert end <= start < stop
        assert text[start:stop] == word
        left, end = left + text[end:start], stop
    assert not any(character.isalnum() for character in left + text[end:])


def test_tokens_are_summed_into_words_and_split_among_them():
    words = word_spans("not bad!")
    tokens = np.array([[0, 0], [0, 2], [2, 3], [3, 4], [4, 8], [0, 0]])
    expected = [[0, 0, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0], [0, 0.75, 0.25], [0, 0, 0]]
    assert align(tokens, words).toarray().tolist() == expected


@pytest.mark.parametrize(
    ("text", "hidden", "left"),
    [
        ("a good film", [1], "a film"),
        ("a good film", [0, 2], "good"),
        ("good,bad", [1], "good bad"),
        ("very good, yes", [2], "very good yes"),
        ("我喜欢电影", [1], "我电影"),
        ("good", [0], ""),
        (" good ", [], " good "),
    ],
)
def test_text_without(text, hidden, left):
    spans = word_spans(text)
    assert text_without(text, spans, np.isin(range(len(spans)), hidden)) == left
