"""One page in WebKitGTK, with its mock microphone allowed. Debian's own Python runs this.

It opens the URL in its argument. Each line of input is a script in JSON, and is answered with its value.
"""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("WebKit2", "4.1")
from gi.repository import GLib, Gtk, WebKit2  # noqa: E402


def answer(view, result):
    try:
        print(view.evaluate_javascript_finish(result).to_json(0) or "null", flush=True)
    except GLib.Error:  # The script failed, or its value has no JSON.
        print("null", flush=True)


def obey(*_):
    if not (line := sys.stdin.readline()):
        Gtk.main_quit()
        return False
    view.evaluate_javascript(json.loads(line), -1, None, None, None, answer)
    return True


view = WebKit2.WebView(
    settings=WebKit2.Settings(
        enable_media_stream=True,
        enable_mock_capture_devices=True,
        hardware_acceleration_policy=WebKit2.HardwareAccelerationPolicy.NEVER,
    )
)
view.connect("permission-request", lambda _, request: request.allow() or True)
window = Gtk.Window(child=view, default_width=375, default_height=667)
window.show_all()
view.load_uri(sys.argv[1])
GLib.io_add_watch(sys.stdin, GLib.PRIORITY_DEFAULT, GLib.IO_IN | GLib.IO_HUP, obey)
Gtk.main()
