"""A refusal has fields, which the library and the command line each put into words."""

import pickle

import pytest

import hatbox as hb
from hatbox.errors import worded


def refusal(*args, **options):
    with pytest.raises(hb.HatboxError) as raised:
        hb.Sampler(*args, **options)
    return raised.value


def test_the_fields_make_the_message_and_survive_a_pickle():
    for error in (first := refusal("x", (-1, 1))), pickle.loads(pickle.dumps(first)):
        assert error.point["x"] < 0
        assert error.cause == f"The density is negative at {error.point}."
        assert error.options == ("domain", "logpdf")
        assert str(error) == " ".join([error.cause, *error.remedies])


def test_a_refusal_within_another_keeps_its_point():
    error = refusal("exp(a x^2)", params={"a": (1, 2)})
    assert error.cause.startswith("No draw can be made for a = ")
    assert abs(error.point["x"]) == float("inf")


def test_users_text_is_never_taken_for_a_field():
    error = refusal(lambda x: -x, {"{point}": (0, 1)})
    assert error.cause.startswith("The density is negative at {point} = ")


def test_another_interface_spells_the_options_and_drops_the_remedies_that_it_lacks():
    text = worded(
        {"domain": "--domain"}, "`domain` is wide.", "Use `args`.", "Try `domain=(0, 1)`.", "Wait."
    )
    assert text == "--domain is wide. Try --domain 0 1. Wait."
