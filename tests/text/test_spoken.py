from pathlib import Path

import pytest

from bridge.text import Lexicon, read


def cases():
    locale = "en-US"
    for line in Path(__file__).with_name("spoken.txt").read_text("utf-8").splitlines()[1:]:
        if " => " in line:
            written, spoken = line.split(" => ")
            yield locale, written.replace("\\n", "\n"), spoken
        elif line.startswith("["):
            locale = line.strip("[]")


@pytest.mark.parametrize(("locale", "written", "spoken"), list(cases()))
def test_written_text_is_said_as_a_person_would(locale, written, spoken):
    assert " // ".join(s.text for s in read(written, locale, Lexicon({}))) == spoken
