"""The limits on what a person writes: a name or a reason, and a file of TOML."""

from io import StringIO

import pytest

from domain.text.one_line import one_line
from domain.text.toml import read_toml
from domain.text.visible import is_visible, replace_hidden
from tests.domain.given import cases, refusal


def test_a_reason_is_one_line():
    assert [one_line(text, "reason") for text in (" a ", "x" * 500)] == ["a", "x" * 500]
    for text in (" ", "x" * 501, "a\nb"):
        assert refusal(one_line, text, "reason") == "the reason is one line of 1 to 500 characters"


def test_joiners_that_spell_a_word_or_an_emoji_are_kept():
    scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    for text in ("می\u200cشود", "PDF\u200cیک", "👩\u200d🎨", scotland, "\U0001fae9", "注\u3000文"):
        assert one_line(text, "reason") == replace_hidden(text, repr) == text


def test_characters_that_hide_or_steer_the_display_are_not():
    for hidden in "\0\x1b\x85\xad\u200b\u200c\u200d\u200f\u2028\u202e\ufeff\ud800\U000e0067":
        assert not is_visible(f"a{hidden}{hidden}")
        assert replace_hidden(f"ب\u200cی1{hidden}2", lambda _: "?") == "ب\u200cی1?2"


def test_toml_of_a_megabyte_is_read():
    assert read_toml(StringIO("a.b = 1 #".ljust(2**20))) == {"a": {"b": 1}}


@cases(
    {
        "too long": ("#" * (2**20 + 1), "it is over the limit of 1 MB"),
        "a key of 51 parts": ("a." * 50 + "a = 1", "a key is over the limit of 50 parts"),
        "too deep": ("a = " + "[" * 2000, "it is nested too deeply"),
    }
)
def test_which_toml_is_refused(text, message):
    with pytest.raises(ValueError, match=f"^{message}$"):
        read_toml(StringIO(text))
