"""Real headless Chromium, driven over its DevTools pipe."""

import os
import select
import subprocess

from browser import Browser, BrowserError, Page
from harness import TIMEOUT_S, need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--disable-extensions", "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34,
             "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}


class Chromium(Browser):
    def start(self, profile):
        rules = [f"MAP {server.address} {server.address}" for server in self.servers]
        command = [need("chromium"), *FLAGS, f"--user-data-dir={profile}",
                   "--host-resolver-rules=" + ",".join([*rules, "MAP * ~NOTFOUND"]),
                   *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"]
        # Chromium takes commands on descriptor 3, answers on 4, and exits when they close.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *command],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(profile)})
        self._received = b""
        self.callback(self.stop)

    def send(self, text):
        self.process.stdin.write(text.encode() + b"\0")
        self.process.stdin.flush()

    def receive(self):
        while b"\0" not in self._received:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium hangs"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "Chromium exited"
            self._received += data
        message, self._received = self._received.split(b"\0", 1)
        return message

    def new_tab(self):
        return ChromiumPage(self, self.call("Target.createTarget", url="about:blank")["targetId"])

    def tabs(self):
        return {info["targetId"]: info.get("openerId")
                for info in self.call("Target.getTargets")["targetInfos"] if info["type"] == "page"}

    def close_tab(self, tab):
        self.call("Target.closeTarget", targetId=tab)


class ChromiumPage(Page):
    def __init__(self, browser, tab):
        super().__init__(browser, tab)
        self.session = browser.call("Target.attachToTarget", targetId=tab,
                                    flatten=True)["sessionId"]
        self.call("Runtime.enable")

    def call(self, method, **params):
        return self.browser.call(method, {"sessionId": self.session}, **params)

    def navigate(self, url):
        self.call("Page.navigate", url=url)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def raise_tab(self):
        self.call("Page.bringToFront")

    def run(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise BrowserError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"]["value"]

    def exceptions(self):
        return [event["params"]["exceptionDetails"] for event in self.browser.events
                if event.get("sessionId") == self.session
                and event.get("method") == "Runtime.exceptionThrown"]

    def mouse(self, x, y, click):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for kind in ["mousePressed", "mouseReleased"] * click:
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=y)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        """A character, or one of KEY_CODES."""
        text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key) or ord(key.upper()))

    def choose_directory(self, element_id, path):
        found = self.call("Runtime.evaluate", expression=f"document.getElementById('{element_id}')")
        self.call("DOM.setFileInputFiles", objectId=found["result"]["objectId"], files=[str(path)])

    def capture(self):
        return self.call("Page.captureScreenshot")["data"]
