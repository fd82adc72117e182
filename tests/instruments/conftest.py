import contextlib
import os

import pytest

from micbench.sim.clock import VirtualClock
from micbench.sim.emulators.generator import GeneratorEmulator
from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.ports import Drive
from micbench_instruments import Keysight33500B
from tests.instruments.wires import pty_to, visa


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def started(stack):
    return lambda server: stack.enter_context(contextlib.closing(server))


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def drives():
    return [Drive()]


@pytest.fixture
def emulator(started, clock, drives):
    return started(GeneratorEmulator(clock, drives.append))


@pytest.fixture
def generator(emulator, stack):
    return stack.enter_context(Keysight33500B(visa(emulator), max_vpp=2))


@pytest.fixture
def serve(started):
    return lambda handler: started(LoopbackServer(handler))


@pytest.fixture
def pty(stack):
    if not hasattr(os, "openpty"):
        pytest.skip("this system has no pseudo-terminals")
    return lambda server: stack.enter_context(pty_to(server))
