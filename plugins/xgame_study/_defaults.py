"""The default wording: every text that a participant reads, on a page or in a sheet."""

from xgame_study._store import Record

_TEXTS = {
    "language": "en",
    "direction": "ltr",
    "title": "Guess the label",
    "instructions": "Each item shows a few words or passages from a text that you do not see, in "
    "no particular order. Choose the label that you think the text has. If you cannot tell, guess.",
    "question": "Which label do these words point to?",
    "message_heading": "Picked from the text",
    "query_heading": "Second text",
    "no_words": "No words were picked from this text.",
    "attention_check": "This is an attention check. Choose: {label}",
    "consent": "",
    "consent_heading": "Consent",
    "agree_button": "I agree",
    "decline_button": "I do not agree",
    "declined": "You have not agreed to take part, so the study ends here. If you came from a "
    "platform, return your submission there.",
    "privacy": "Your answers and their times are stored, with your participant id if you give "
    "one. A cookie lets you come back.",
    "id_field": "Your participant id",
    "start_button": "Start",
    "instructions_heading": "Instructions",
    "how_to_answer": "Press a button to answer. An answer is saved at once and cannot be changed. "
    "If the page closes, open the same link again.",
    "item_heading": "Item {number} of {total}",
    "practice_heading": "Practice: Item {number} of {total}",
    "search_field": "Find a label",
    "no_match": "No label matches.",
    "finished_heading": "You have finished. Thank you.",
    "finished": "All your answers are saved.",
    "code": "Your completion code is:",
    "return_button": "Return to the platform",
    "full": "The study is full. If you came from a platform, return your submission there. Thank "
    "you for your interest.",
    "closed": "The study is closed. Any answers that you gave earlier are saved. Thank you.",
    "place_freed": "Your place has been passed on, so this link takes no more answers. Those that "
    "you gave earlier are saved. Ask the organiser if you have questions.",
    "id_in_use": "This id is already in use. Continue in the browser in which you began, or ask "
    "the organiser for your link.",
    "bad_id": "That is not a participant id. Use letters, digits and . @ + - _ without spaces.",
    "bad_link": "This link is not part of the study. Check that you copied all of it.",
    "bad_request": "That was not a valid answer to your current item. Open your link again.",
    "too_many_requests": "That is too many requests. Wait a moment, and reload the page.",
    "not_saved": "Nothing could be saved just now. Wait a moment, and reload the page.",
    "sheet_how_to_answer": "Write one label in the last column of each row, and change nothing "
    "else. Each piece of text is in its own brackets. Save the file as CSV or xlsx.",
    "sheet_consent": "By returning this sheet you agree to take part.",
    "sheet_item": "item",
    "sheet_words": "words",
    "sheet_choices": "choices",
    "sheet_answer": "answer",
}
_PAIRS = {
    "instructions": "Each item is about two texts. Of the first you see only a few words or "
    "passages, in no particular order. The second, such as a question or a claim about the first, "
    "is shown whole. Choose the label that you think the pair has. If you cannot tell, guess.",
    "question": "Which label does this pair of texts have?",
    "message_heading": "Picked from the first text",
}
_INFERENCE = {
    "instructions": "Each item is about two sentences. The first describes a situation, and you "
    "see only a few words or passages of it, in no particular order. The second is shown whole. "
    "Imagine the first sentence, take it as true, and choose what it says about the second. If "
    "you cannot tell, guess.",
    "question": "If the first sentence is true, what about the second?",
    "message_heading": "Picked from the first sentence",
    "query_heading": "Second sentence",
}
_INFERENCE_LABELS = {
    "entailment": "The second sentence must be true.",
    "neutral": "The second sentence may be true or false.",
    "contradiction": "The second sentence must be false.",
    "not_entailment": "The second sentence does not have to be true.",
}


def default_texts(plan: Record) -> dict[str, str]:
    return _TEXTS | (_PAIRS if plan["pairs"] else {}) | (_INFERENCE if _inference(plan) else {})


def default_description(plan: Record, label: str) -> str:
    return _INFERENCE_LABELS[label.lower()] if _inference(plan) else ""


def _inference(plan: Record) -> bool:
    """QNLI has the labels of RTE, but its pairs are a sentence and a question."""
    labels = {label.lower() for label in plan["labels"]}
    if not (plan["pairs"] and "entailment" in labels and labels <= _INFERENCE_LABELS.keys()):
        return False
    questions = sum((item["query"] or "").rstrip().endswith("?") for item in plan["items"])
    return 2 * questions <= len(plan["items"])
