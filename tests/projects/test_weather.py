import json

import pytest

import engine
from tests.fakes.providers import asks, call, says


@pytest.fixture
def weather(example, workspace):
    folder = example("weather")
    return lambda: engine.load(folder, workspace.store)


def test_it_has_no_problem(example):
    assert engine.check(example("weather")) == []


def test_readings_units_and_an_unknown_city(weather, model):
    cities = [{"city": "Oslo"}, {"city": "san Francisco", "unit": "fahrenheit"}, {"city": "Atlantis"}]
    model.script(asks(*(call("get_weather", city) for city in cities)), says("Mixed."))
    assert weather().run().result == "Mixed."
    oslo, san_francisco, unknown = model.results()
    assert json.loads(oslo) == {"city": "Oslo", "temperature": 5, "unit": "celsius", "sky": "rainy"}
    assert json.loads(san_francisco)["temperature"] == 59
    assert unknown == "Error: No weather station is in Atlantis"


@pytest.mark.model
def test_on_the_embedded_model(weather, workspace, monkeypatch):
    monkeypatch.delenv("MODEL_URL", raising=False)
    assert weather().run().status == "success"
    called = workspace.operations()[1]
    assert (called["name"], called["status"], called["inputs"]["city"]) == ("Get Weather", "success", "Berlin")
