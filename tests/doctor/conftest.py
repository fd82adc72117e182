import pytest

from micbench_instruments import Keysight33500B, RemoteOperator


@pytest.fixture
def events(monkeypatch):
    """In order: the drive each time that the output goes on, and the action of each prompt."""
    seen = []
    output_on, ask = Keysight33500B.output_on, RemoteOperator.ask

    def noting_drive(generator):
        output_on(generator)
        seen.append(float(*generator._exchange({}, ["SOUR1:VOLT"])))

    def noting_prompt(operator, prompt, action, **details):
        seen.append(action)
        return ask(operator, prompt, action, **details)

    monkeypatch.setattr(Keysight33500B, "output_on", noting_drive)
    monkeypatch.setattr(RemoteOperator, "ask", noting_prompt)
    return seen
