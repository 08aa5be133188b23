"""Drive Debian's Firefox through Marionette, its built-in remote control. Playwright needs its own build."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support import require

# WebDriver's codes for the keys that type nothing.
_KEYS = {"Tab": "\ue004", "Enter": "\ue006", "ArrowDown": "\ue015"}
_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


def wait_for(find, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.03)
    return found


@contextmanager
def firefox(folder):
    """Its profile and its downloads go in `folder`."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    require(path, "firefox on PATH")
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items())
    (folder / "user.js").write_text("\n".join(lines))
    command = [path, "--headless", "--offline", "--marionette", "--no-remote", "--profile", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            noted = folder / "MarionetteActivePort"
            port = int(wait_for(lambda: noted.exists() and noted.read_text()))
            with socket.create_connection(("127.0.0.1", port), timeout=60) as link:
                yield FirefoxTab(link.makefile("rwb"), folder)
        finally:
            process.terminate()


class FirefoxTab:
    """What the tests need of a Playwright page, under the same names."""

    def __init__(self, stream, downloads):
        self._stream, self._downloads, self.keyboard = stream, downloads, self
        self._receive()
        self._ask("NewSession")
        self._ask("SetWindowRect", width=1280, height=900)

    def goto(self, url):
        self._ask("Navigate", url=url)

    def reload(self):
        self._ask("Refresh")

    def go_back(self):
        self._ask("Back")

    def evaluate(self, expression):
        return self._ask("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def click(self, selector):
        (found,) = self._ask("FindElement", using="css selector", value=selector)["value"].values()
        self._ask("ElementClick", id=found)

    def press(self, key):
        self.type([_KEYS.get(key, key)])

    def type(self, keys):
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self._ask("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def download(self, selector):
        self.click(selector)
        (path,) = wait_for(lambda: [own for own in self._downloads.glob("*.csv") if own.stat().st_size])
        return path.rename(path.with_suffix(".saved"))

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))
