import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge import limits
from bridge.text import Lexicon, Pause, Reader, Sentence, Token, literal, read, spelled

NO_LEXICON = Lexicon({})
PARTS = [
    *" \n\t.,!?*_#`|<>[]()&;-/:$%'\"=\\15aA\ud83d\x00\x1f\u200d😀Ә。½",
    *("Hello ", "the ", "We ", "Dr. ", "No. ", "p.m. ", "1. ", "- ", "**", "```", "\r\n", "2025"),
    *("<b>", "</b>", "<p>", "<spell>", "</spell>", '<break time="1s"/>', "<break", " time=", "/>"),
    *("<!--", "-->", "<style>", "</style>", '<sub alias="x y">', "</sub>", "<?xml ", "<!DOCTYPE"),
    *("&amp;", "&#32;", "&#xD800;", "](", "http://a.com/", "$1,234.50", "March ", "New York"),
]
texts = st.lists(st.sampled_from(PARTS) | st.characters(), max_size=30).map("".join)
locales = st.sampled_from(["en-US", "en-GB", "kk"])


def said(text, locale="en-US", lexicon=NO_LEXICON):
    return [s.text if isinstance(s, Sentence) else s for s in read(text, locale, lexicon)]


def streamed(text, size, locale="en-US"):
    reader = Reader(locale, NO_LEXICON)
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    return [*(segment for piece in pieces for segment in reader.feed(piece)), *reader.flush()]


def assert_fit_for_an_engine(segments):
    for text, tokens in (s for s in segments if isinstance(s, Sentence)):
        assert text == " ".join(text.split())
        assert any(map(str.isalnum, text))
        assert not {"Cc", "Cs"} & set(map(unicodedata.category, text))
        assert sum(token.words for token in tokens) == len(text.split())
        assert all(token.written.encode().split() == [token.written.encode()] for token in tokens)


@settings(max_examples=500)
@given(texts, st.integers(1, 7), locales)
def test_any_tokenization_gives_the_same_segments(text, size, locale):
    assert streamed(text, size, locale) == list(read(text, locale, NO_LEXICON))


@settings(max_examples=500)
@given(texts, locales)
def test_any_text_gives_sentences_fit_for_an_engine(text, locale):
    assert_fit_for_an_engine(read(text, locale, Lexicon({"New York": "the big apple", "a": ""})))


@pytest.mark.parametrize(
    "unit",
    ["*", "* ", "[", "](", "<", "<a ", "<!--", "<style>", "<spell>9", "&amp;", "&#9", "9", "1,",
     "1.", "1 ", "$1-", "a.", "a@", "a-1", "#", ". ", ") ", "\ud800", "word ", "<b>x", "ә"],
)  # fmt: skip
def test_odd_endless_text_is_cut_into_bounded_sentences(unit):
    text = unit * (6_000 // len(unit))
    segments = list(read(text, "en-US", NO_LEXICON))
    assert_fit_for_an_engine(segments)
    assert all(len(sentence.text) < 1_000 for sentence in segments)
    assert streamed(text, 333) == segments


@pytest.mark.parametrize("text", ["For sales, press 1. ", "Is a < b? ", "Press A.\n", "**Yes.** "])
def test_a_finished_sentence_does_not_wait_for_the_next(text):
    assert len(list(Reader("en-US", NO_LEXICON).feed(text))) == 1


def test_a_sentence_is_prepared_only_when_it_is_asked_for():
    class Counting(Lexicon):
        sentences = 0

        def respell(self, draft):
            self.sentences += 1
            return draft

    lexicon = Counting({})
    assert next(read("Hello there. " * 3_000, "en", lexicon)).text == "Hello there."
    assert lexicon.sentences == 1


def test_a_flushed_reader_starts_afresh():
    reader = Reader("en", NO_LEXICON)
    assert [s.text for s in (*reader.feed("<spell>ab"), *reader.flush())] == ["A, B"]
    assert [s.text for s in (*reader.feed("- ab"), *reader.flush())] == ["ab"]


def test_an_endless_sentence_is_cut_at_clauses():
    clause = "then we drove on for a good while longer,"
    sentences = said(f"{clause} " * 30)
    assert " ".join(sentences) == " ".join([clause] * 30)
    assert all(text.endswith(",") and len(text) <= 250 for text in sentences)


@pytest.mark.parametrize("value", ["$1.5 million", "March 5, 2025", "+1 (555) 123 4567", "9 a.m."])
def test_no_cut_falls_inside_a_value(value):
    (alone,) = said(f"{value} so")
    for words in range(60, 90):
        assert any(alone[:-3] in text for text in said("la " * words + value + " la" * 40))


@pytest.mark.parametrize(
    "text", ["", " \n", "...", ", ", "?!", "😀👍🏽", "<p></p>", "***", "\ud800"]
)
def test_nothing_to_say_gives_no_sentence(text):
    assert said(text) == []


def test_tokens_are_the_callers_own():
    (sentence,) = read("**Pay** <b>$19.99</b> by 5 pm 😀 today.", "en", NO_LEXICON)
    assert sentence.text == "Pay nineteen dollars and ninety-nine cents by five PM today."
    assert sentence.tokens == tuple(
        map(Token, ["Pay", "$19.99", "by", "5", "pm", "today."], [1, 5, 1, 1, 1, 1])
    )


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        ('<break time="1.5s"/>', 1.5),
        ("<break time='300ms' />", 0.3),
        ("<BREAK time=2s></BREAK>", 2),
        ('<break strength="weak"/>', 0.25),
        ('<break time="soon"/>', 0.5),
        ("<break>", 0.5),
        ('<break time="9999s"/>', limits.PAUSE_S),
    ],
)
def test_a_break_becomes_a_pause(tag, seconds):
    assert said(f"Wait{tag}go") == ["Wait", Pause(seconds), "go"]


@pytest.mark.parametrize(
    ("value", "spoken"),
    [
        ("$19.99", "nineteen dollars and ninety-nine cents"),
        ("AT&T", "AT and T"),
        ("<b>Al</b>", "b Al /b"),
        ("[a](b)", "a (b)"),
        ("#", "pound"),
    ],
)
def test_a_literal_is_read_but_is_never_markup(value, spoken):
    assert said(f"{literal(value)} now") == [f"{spoken} now"]


@given(texts)
def test_a_value_cannot_pause_spell_or_hide_what_follows(value):
    for escaped in literal(value), spelled(value):
        segments = said(f"{escaped} and more --></style>")
        assert all(isinstance(segment, str) for segment in segments)
        assert "and more" in segments[-1]


def test_a_spelled_value_keeps_its_token():
    (sentence,) = read(f"Order {spelled('a*10')}, sent.", "en", NO_LEXICON)
    assert sentence.text == "Order A, star one zero, sent."
    assert sentence.tokens[1] == Token("a*10,", 4)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Ask NGUYEN, or nguyen's aide.", "Ask Win, or Win's aide."),
        ("Nguyens", "Nguyens"),
        ("New  York, New Jersey", "the Big Apple, Noo Jersey"),
        ("Tell us in the US.", "Tell us in the States."),
        ("AT&amp;T has 5 for $5.50", "A T and T has a handful for five dollars and fifty cents"),
        ("СЕРІКОВ", "Се-ріков"),
    ],
)
def test_the_lexicon_respells_whole_words_and_phrases(written, spoken):
    entries = {"Nguyen": "Win", "New": "Noo", "New York": "the Big Apple", "US": "States"}
    entries |= {"AT&T": "A T and T", "5": "a handful", "Серіков": "Се-ріков"}
    assert said(written, lexicon=Lexicon(entries)) == [spoken]
