"""Real headless Firefox, driven by WebDriver BiDi."""

import contextlib
import json
import os
import socket
import subprocess

from browser import Browser, BrowserError, Page
from harness import TIMEOUT_S, need, skip, until

PREFERENCES = {
    # All that is not for our servers goes to a proxy that refuses it, and no name is looked up.
    "network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.ssl": "127.0.0.1",
    "network.proxy.allow_hijacking_localhost": True, "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False, "network.dns.disabled": True, "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    # Automation would turn off the blocking of pop-ups, and the raising of tabs.
    "dom.disable_open_during_load": True, "focusmanager.testmode": False,
    "dom.ipc.processPrelaunch.enabled": False, "browser.newtabpage.enabled": False,
}
KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c",
        "PageUp": "\ue00e", "PageDown": "\ue00f", "End": "\ue010", "Home": "\ue011",
        "ArrowUp": "\ue013", "ArrowDown": "\ue015"}


class Firefox(Browser):
    def start(self, profile):
        program = need("firefox-esr")
        try:
            import websocket
        except ImportError:
            skip("python3-websocket is not installed")
        # The proxy is a port that we hold and do not listen on.
        proxy = self.enter_context(socket.socket())
        proxy.bind(("127.0.0.1", 0))
        preferences = {
            **PREFERENCES, "network.proxy.http_port": proxy.getsockname()[1],
            "network.proxy.ssl_port": proxy.getsockname()[1],
            "network.proxy.no_proxies_on": ",".join(server.address for server in self.servers)}
        (profile / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                                 for name, value in preferences.items()))
        self.process = subprocess.Popen(
            [program, "--headless", "--no-remote", "--profile", profile,
             "--remote-debugging-port=0", "about:blank"], stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL, env={"PATH": os.environ["PATH"], "HOME": str(profile)})
        self.callback(self.stop)
        self.callback(self.process.terminate)

        def read_port():
            assert self.process.poll() is None, "Firefox exited"
            with contextlib.suppress(OSError, ValueError):
                return json.loads((profile / "WebDriverBiDiServer.json").read_text())["ws_port"]
        port = until(read_port, "Firefox to start")
        connection = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", suppress_origin=True, timeout=TIMEOUT_S,
            socket=self.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT_S)))
        self.send, self.receive = connection.send, connection.recv
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])

    def new_tab(self):
        return FirefoxPage(self, self.call("browsingContext.create", type="tab")["context"])

    def tabs(self):
        return {info["context"]: info.get("originalOpener")
                for info in self.call("browsingContext.getTree", maxDepth=0)["contexts"]}

    def close_tab(self, tab):
        self.call("browsingContext.close", context=tab)


class FirefoxPage(Page):
    def call(self, method, **params):
        return self.browser.call(method, context=self.tab, **params)

    def navigate(self, url):
        self.call("browsingContext.navigate", url=url, wait="complete")

    def resize(self, width, height):
        self.call("browsingContext.setViewport", viewport=dict(width=width, height=height))

    def raise_tab(self):
        self.call("browsingContext.activate")

    def _evaluate(self, expression):
        reply = self.browser.call("script.evaluate", expression=expression, awaitPromise=True,
                                  target=dict(context=self.tab))
        if "exceptionDetails" in reply:
            raise BrowserError(f"{expression}: {reply['exceptionDetails']['text']}")
        return reply["result"]

    def run(self, expression):
        return self._evaluate(expression)["value"]

    def exceptions(self):
        return [entry["text"] for entry in (event["params"] for event in self.browser.events)
                if entry["type"] == "javascript" and entry["level"] == "error"
                and entry["source"].get("context") == self.tab]

    def _perform(self, device, actions):
        self.call("input.performActions", actions=[dict(type=device, id=device, actions=actions)])

    def mouse(self, x, y, click):
        press = [dict(type=kind, button=0) for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [dict(type="pointerMove", x=x, y=y), *press * click])

    def type(self, text):
        self._perform("key", [dict(type=kind, value=key) for key in text
                              for kind in ("keyDown", "keyUp")])

    def press(self, key):
        """A character, or one of KEYS."""
        self.type(KEYS.get(key, key))

    def choose_directory(self, element_id, path):
        """The protocol takes only files, so they are told their places in the directory."""
        places = {file.name: str(file.relative_to(path.parent))
                  for file in path.rglob("*") if file.is_file()}
        self.evaluate(f"void (document.getElementById('{element_id}').multiple = true, "
                      "Object.defineProperty(File.prototype, 'webkitRelativePath', "
                      f"{{get() {{ return {json.dumps(places)}[this.name]; }}}}))")
        files = [str(path.parent / place) for place in places.values()]
        self.call("input.setFiles", files=files, element=dict(
            sharedId=self._evaluate(f"document.getElementById('{element_id}')")["sharedId"]))

    def capture(self):
        return self.call("browsingContext.captureScreenshot")["data"]
