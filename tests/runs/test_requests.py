"""A request's key stays what a released version made it, whatever fields its classes gain."""

from dataclasses import dataclass, field

import pytest

from micbench.lab import InputError, Probe, Step, Steps
from micbench.runs import requests
from micbench.runs.records import Placement
from micbench.runs.requests import plain_tags, request_key

PLACE = Placement(0.3)


def key(stimulus, place=PLACE):
    return request_key([stimulus, ["Phone 1"], {}], "probe", place)


def test_the_key_is_the_released_one():
    assert key(Probe(27_000, 0.5)) == "92f76358a5061e21"


def test_a_field_is_in_the_key_only_when_it_is_not_at_its_default():
    plain = key(Steps([Step(27_000, 0.5)]))
    assert key(Steps([Step(27_000, 0.5, depth=1, probe_hz=1000)])) == plain
    assert key(Steps([Step(27_000, 0.5)]), Placement(0.3, offsets_m={"Phone 1": 0.01})) == plain
    others = {
        key(Steps([Step(27_000, 0.5, depth=0)])),
        key(Steps([Step(27_000, 0.5, probe_hz=300)])),
        key(Steps([Step(27_000, 0.5)]), Placement(0.3, axes={"angle_deg": 0.0})),
        key(Steps([Step(27_000, 0.5)]), Placement(0.3, batch=1)),
    }
    assert len(others | {plain}) == 5


def test_a_class_that_gains_fields_keeps_its_keys(monkeypatch):
    @dataclass(frozen=True)
    class LaterPlacement(Placement):
        height_m: float = 1.2
        screens: list = field(default_factory=list)

    probe = Probe(27_000, 0.5)
    before = key(probe)
    monkeypatch.setitem(requests._ALWAYS_IN_KEY, LaterPlacement, requests._ALWAYS_IN_KEY[Placement])
    monkeypatch.delitem(requests._ALWAYS_IN_KEY, Placement)

    assert key(probe, LaterPlacement(0.3)) == before != key(probe, LaterPlacement(0.3, screens=["felt"]))


def test_a_tag_that_cannot_be_stored_is_refused():
    with pytest.raises(InputError, match="not set"):
        plain_tags({"phones": {"a"}})
