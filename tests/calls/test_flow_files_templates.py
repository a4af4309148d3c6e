from decimal import Decimal

import pytest

from bridge.calls.flows.model import Transfer
from bridge.calls.flows.template import Template, TemplateError
from bridge.text import literal, spelled


def test_values_are_substituted_once_and_numbers_keep_their_digits():
    values = {"a": "{b}", "order": {"items": [{"price": Decimal("19.90")}], "paid": True}}
    template = Template.parse("{{{a}}} {order.items.0.price} {order.items[0].price} {order.paid}")
    assert template.text(values) == "{{b}} 19.90 19.90 true"
    assert template.names == {"a", "order"}


def test_a_huge_exponent_is_not_written_out():
    assert Template.parse("{a}").text({"a": Decimal("1e999999999")}) == "1E+999999999"


def test_speech_keeps_values_out_of_the_markup():
    speech = Template.parse("**{a}** {b:digits}").speech({"a": "<break/>", "b": "007"})
    assert speech == f"**{literal('<break/>')}** {spelled('007')}"


@pytest.mark.parametrize("source", ["{b}", "{a}", "{a.pin.upper}", "{a.__class__}", "{a.list.1}"])
def test_an_error_names_the_variable_and_no_value(source):
    with pytest.raises(TemplateError) as caught:
        Template.parse(source).text({"a": {"pin": "4321", "list": ["4321"]}})
    assert source in str(caught.value)
    assert "4321" not in str(caught.value)


def test_urls_escape_values():
    url = Template.parse("https://a.example/é/{a}?q={a}&e={b}").url({"a": "+1 /?&#%", "b": ""})
    escaped = "%2B1%20%2F%3F%26%23%25"
    assert url == f"https://a.example/%C3%A9/{escaped}?q={escaped}&e="


@pytest.mark.parametrize("value", ["", ".", "..", "../admin", "a\\..\\b", "/"])
def test_a_value_cannot_move_the_path(value):
    with pytest.raises(TemplateError, match="path"):
        Template.parse("https://a.example/orders/{a}").url({"a": value})


def test_a_transfer_goes_only_to_a_phone_number():
    transfer = Transfer(Template.parse("{a}"))
    assert transfer.to({"a": "+1 555-0100"}) == "+15550100"
    with pytest.raises(TemplateError):
        transfer.to({"a": "sip:someone@a.example"})
