"""How text is prepared for search: folding, splitting into passages, and counting tokens.

Everything here is a pure function of its input, so every replica indexes a note the same way.
"""

from __future__ import annotations

import json
import re

from crdt_memory._model.op import Op
from crdt_memory_integrity.names import normalize

PASSAGE_CHARS_MAX = 1200
NOTE_CHARS_MAX = 60_000  # Any text this long fits an op, at four bytes a character.
PASSAGES_MAX = 1024  # An op holds 256 KiB, and a passage is at least a third of the maximum.

# Scripts that are written without spaces, or glue their particles on. Each character is indexed as
# a word, and a query looks for them in pairs, so that no dictionary is needed.
UNSPACED = (
    "\u0e00-\u0eff"  # Thai, Lao
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u3007\u3040-\u30fa\u30fc-\u30ff"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han
    "\uac00-\ud7af"  # Hangul
)
_STANDS_ALONE = re.compile(f"[{UNSPACED}]")
_LATIN = re.compile(r"[0-9a-zà-ÿ]")
_PLAIN = "\x00-\x7fÀ-ÖØ-ÿ\xa0«»£€\u2010-\u2015\u2018-\u201f\u2026"
_NOT_PLAIN = re.compile(f"[^{_PLAIN}]")
_LATIN_WORD = re.compile("[0-9a-zà-öø-ÿ]+")
_OTHER_PAIR = re.compile(f"(?=([^{_PLAIN}\ud800-\udfff]{{2}}))")
_EMOJI = re.compile("[\u2600-\u27bf\U0001f300-\U0001faff]")
# Emoji modifiers, and the vowel points that Hebrew and Arabic usually leave out.
_OPTIONAL_MARKS = re.compile("[\ufe0e\ufe0f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_HAS_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)[a-z]{2})")
_IDENTIFIER = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]{2,63}(?![A-Za-z0-9])")
_SYMBOL_NAME = re.compile(r"\b(?:[A-Za-z]{1,16}\+\+|[A-Za-z]#)(?![A-Za-z+#])")
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "！", "？"), (" ",))


def fold(text: str) -> str:
    """Normalise text for SQLite's tokeniser, which itself lowers ASCII and strips accents."""
    if text.isascii():
        return text
    plain = _OPTIONAL_MARKS.sub("", normalize("NFKC", text).casefold())
    plain = _EMOJI.sub(lambda emoji: f" emoji{ord(emoji[0])} ", plain)  # SQLite drops symbols.
    return _STANDS_ALONE.sub(r" \g<0> ", plain)


def split_identifiers(text: str) -> list[str]:
    """Each camelCase name in the text, with spaces between its words."""
    names = _IDENTIFIER.findall(text) if _HAS_HUMP.search(text) else ()
    return [_HUMP.sub(" ", name) for name in names if _HAS_HUMP.search(name)]


def spell_symbols(text: str) -> str:
    """Write C++ and C# as words, which the tokeniser would both read as C."""
    return _SYMBOL_NAME.sub(_spelled, text)


def _spelled(name: re.Match[str]) -> str:
    return name[0].replace("+", "plus").replace("#", "sharp") + " "


def searchable(text: str) -> str:
    """What the keyword index holds of a text: itself, folded, and then the words in its code."""
    extra = split_identifiers(text)
    if "++" in text or "#" in text:
        extra += map(_spelled, _SYMBOL_NAME.finditer(text))
    return undotted(fold(" ".join([text, *extra])))


def undotted(folded: str) -> str:
    """Turkish ı as i, since the capital of both may be I. `fold` keeps look-alikes apart."""
    return folded.replace("ı", "i")


def split(text: str, chars_max: int = PASSAGE_CHARS_MAX) -> list[str]:
    """Cut text at paragraphs, else lines, sentences or words. The pieces join up to the text."""
    pieces = []
    start = 0
    while len(text) - start > chars_max:
        end = _last_break(text, start + chars_max // 3, start + chars_max)
        pieces.append(text[start:end])
        start = end
    pieces.append(text[start:])
    return pieces


def _last_break(text: str, low: int, high: int) -> int:
    for marks in _BREAKS:
        at, mark = max((text.rfind(mark, low, high), mark) for mark in marks)
        if at >= 0:
            return at + len(mark)
    return high


def passages(op: Op) -> list[str]:
    """The units of search in a claim or note: one, unless the note is long."""
    if op.kind == "note":
        return split(op.text)
    return [f"{op.subject} {op.predicate} {value_text(op.value)}"]


def value_text(value: object) -> str:
    """A JSON value as text: itself if it is text already."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain_words(text: str) -> str:
    """For finding a model's quotation, which often differs in case, spacing and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", fold(text).lower()))


def holds_name(text: str, name: str) -> bool:
    """Whether the text holds a name, as more than a piece of some longer word or number."""
    at = text.find(name)
    while at >= 0:
        end = at + len(name)
        if not _LATIN.match(text[max(at - 1, 0) : at]) and not _LATIN.match(text[end : end + 1]):
            return True
        at = text.find(name, end + 1)
    return False


def name_tokens(lowered: str) -> list[str]:
    """Latin words, and each pair of other characters. A text has all those of a name it holds."""
    pairs = [] if lowered.isascii() else _OTHER_PAIR.findall(lowered)
    return list(dict.fromkeys([*_LATIN_WORD.findall(lowered), *pairs]))


def is_plain_latin(text: str) -> bool:
    """Whether SQLite's tokeniser finds the same words in it as `name_tokens` does."""
    return text.isascii() or not _NOT_PLAIN.search(text)


def estimate_tokens(text: str) -> int:
    """Estimate a language model's tokens: four ASCII characters make one, as does any other."""
    if text.isascii():
        return (len(text) + 3) // 4
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain
