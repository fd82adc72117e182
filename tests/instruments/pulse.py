"""A private PulseAudio server, with a null sink that hears itself."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path


@contextlib.contextmanager
def null_sink(rate_hz):
    """Yields the environment in which PortAudio's device "pulse" is that sink.

    The source "left" hears only its left channel, as a microphone hears only the loudspeaker.
    """
    with tempfile.TemporaryDirectory() as folder:  # pytest's own can be too long for a socket's name.
        socket = Path(folder) / "socket"
        environment = os.environ | dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"], folder)
        environment |= {
            "PULSE_SERVER": f"unix:{socket}",
            "PULSE_SINK": "bench",
            "PULSE_SOURCE": "bench.monitor",
        }
        environment |= dict.fromkeys(["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"], "disabled:")
        modules = [
            f"module-null-sink sink_name=bench rate={rate_hz} format=float32le norewinds=1",
            "module-remap-source source_name=left master=bench.monitor "
            "channels=1 channel_map=mono master_channel_map=front-left remix=no",
            f"module-native-protocol-unix socket={socket} auth-anonymous=1",
        ]
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"]
        command = ["pulseaudio", *options, *(f"--load={module}" for module in modules)]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
            try:
                deadline = time.monotonic() + 30
                while not socket.exists():
                    assert server.poll() is None and time.monotonic() < deadline, "PulseAudio did not start"
                    time.sleep(0.02)
                yield environment
            finally:
                server.terminate()
