from pathlib import Path

import pytest

from bridge.errors import SetupError
from bridge.prompts.lists import Prompt, read_prompts

PROMPTS = [Prompt("welcome", "Hello, caller; welcome."), Prompt("digits/1", "007")]
ROWS = 'welcome,"Hello, caller; welcome."\ndigits/1,007\n'


def read(source, name="p.csv"):
    Path(name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return read_prompts(Path(name))


@pytest.mark.parametrize(
    "source",
    [
        "name,text\n" + ROWS,
        ROWS,
        "\ufeff" + ("File Name,SCRIPT\n" + ROWS).replace("\n", "\r\n"),
        "Our prompts,\nExported,today\n\n,\nPrompt,Text\n" + ROWS + ",\n\n",
        "name,text\n" + ROWS.replace("\n", "\nname,text\n"),
        'name;text\nwelcome;"Hello, caller; welcome."\ndigits/1;007',
        'sep=;\nwelcome;"Hello, caller; welcome."\ndigits/1;007',
        "welcome\tHello, caller; welcome.\ndigits/1\t007",
        'name, text\nwelcome.wav, "Hello, caller; welcome."\ndigits\\1, 007',
        'id,Prompt,notes,name\n1,"Hello, caller; welcome.",new,welcome\n2,007,old,digits/1',
    ],
)
def test_sheets_as_they_are_saved(source):
    assert read(source) == PROMPTS


@pytest.mark.parametrize(
    "source",
    [
        "welcome: Hello, caller; welcome.\ndigits/1: 007",
        "- welcome: Hello, caller; welcome.\n- {Name: digits/1, Text: 007}",
        "prompts:\n  welcome:\n    text: Hello, caller; welcome.\n  digits/1: 007",
    ],
)
def test_yaml_lists(source):
    assert read(source, "p.yaml") == PROMPTS


def test_voices_and_cells_of_several_lines():
    assert read('name,text,voice\r\na,"One\r\n""two""",cal\r\nb,Three,\r\n') == [
        Prompt("a", 'One\n"two"', "cal"),
        Prompt("b", "Three"),
    ]
    assert read("name,Say your name.,kova:cal") == [Prompt("name", "Say your name.", "kova:cal")]
    assert read("voice: kova:cal\na: Hi", "p.yml") == [Prompt("a", "Hi", "kova:cal")]


def test_a_flow_gives_its_fixed_prompts():
    flow = """
voice: kova:cal
steps:
  a: {say: Hi., next: b}
  b: {say: "You are {caller}.", next: c}
  c: {say: Сау болыңыз., voice: "geko:Aigerim"}
"""
    assert read(flow, "f.yaml") == [
        Prompt("a", "Hi.", "kova:cal"),
        Prompt("c", "Сау болыңыз.", "geko:Aigerim"),
    ]


@pytest.mark.parametrize(
    "source",
    [
        "b,Fine.\na,Hello, caller",
        "b,Fine.\na,Hello,caller",
        "name,text\na,Hello,caller",
        "name,text,\na,Hello,caller",
        "name,text,voice\na,Hello, caller",
        "name,text,notes\na,Hello, caller",
        "name,text,notes\na,Pay $1,000 now",
        "name,text,notes\na,Hello,caller\nb,Fine.",
        "name, text, notes\na, Hello, caller",
    ],
)
def test_an_unquoted_comma_never_cuts_the_text(source):
    with pytest.raises(SetupError, match=r"^p.csv:2: a `,` seems to cut"):
        read(source)


@pytest.mark.parametrize("name", ["../a", "/etc/a", "a/../../b", "..\\a", "C:a", "a//b", "a" * 300])
def test_a_name_cannot_leave_the_folder(name):
    with pytest.raises(SetupError, match=r"p.csv:2: .* can't name a file"):
        read(f"name,text\n{name},Hi.")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('name,text\na,"One\ntwo"\nA,Three', "4: `A` is given twice, here and on line 2"),
        ("name,text\na,", "2: `a` has no text"),
        ("name,text\n,Hi.", "2: this prompt has no name"),
        ('name,text\na,"Hi.\nb,Bye.', "2: this is not valid CSV"),
        ("name,text\n", "1: the file holds no prompts"),
        ("name,English\na,Hi.", "1: can't tell which columns"),
        ("name,text,Text\na,Hi.,Bye.", "1: two columns"),
        ("name,text\na,Café".encode("cp1252"), "2: this is not UTF-8"),
    ],
)
def test_a_bad_sheet_is_refused_with_line_and_cause(source, message):
    with pytest.raises(SetupError, match=f"^p.csv:{message}"):
        read(source)


def test_a_yaml_comment_never_cuts_the_text():
    with pytest.raises(SetupError, match="would drop `# now`"):
        read("a: Press # now", "p.yaml")


def test_an_endless_list_is_refused_before_it_is_parsed():
    with pytest.raises(SetupError, match="longer than 200,000 lines"):
        read("a\n" * 1_000_000)
