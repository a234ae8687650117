"""What chromium.py and firefox.py share. Either browser can reach our own servers alone.

    with Chromium(directory) as browser:
        page = browser.open(directory / "index.html")
        page.click("#search")
        page.type("main")
        assert page.wait("document.querySelectorAll('.hit').length") == 3
"""

import base64
import contextlib
import functools
import http.server
import itertools
import json
import pathlib
import subprocess
import tempfile
import threading
import urllib.parse

from harness import until


class BrowserError(Exception):
    pass


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self.path)
        # Its times are whole seconds, and a test may rewrite a file sooner.
        del self.headers["If-Modified-Since"]
        with contextlib.suppress(ConnectionError):
            super().do_GET()


class Server(http.server.ThreadingHTTPServer):
    """Serves a directory on 127.0.0.1. `requests` lists the paths that were asked for."""

    def __init__(self, directory):
        self.root = pathlib.Path(directory).resolve()
        self.requests = []
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=self.root))
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Browser(contextlib.ExitStack):
    """Each of `directories` is served from an origin of its own.

    A subclass has `start`, which sets `process`; `send` and `receive`, for its protocol's JSON;
    `new_tab` and `close_tab`; and `tabs`, which maps each tab's id to that of its opener.
    """

    def __init__(self, *directories):
        super().__init__()
        self.servers = [self.enter_context(Server(directory)) for directory in directories]
        self.events = []
        self._numbers = itertools.count(1)
        self.start(pathlib.Path(
            self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))))

    def stop(self):
        try:
            self.process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def call(self, method, envelope=(), **params):
        """Runs a command of the browser's protocol."""
        request = {"id": next(self._numbers), "method": method, "params": params, **dict(envelope)}
        self.send(json.dumps(request))
        while (reply := json.loads(self.receive())).get("id") != request["id"]:
            self.events.append(reply)
        if "error" in reply:
            raise BrowserError(f"{method}: {reply}")
        return reply["result"]

    def url(self, path, origin=0):
        """The address of a file in a served directory, from the first or a later server of it."""
        path = pathlib.Path(path).resolve()
        server = [server for server in self.servers if path.is_relative_to(server.root)][origin]
        return f"http://{server.address}/{urllib.parse.quote(str(path.relative_to(server.root)))}"

    def open(self, target, width=1280, height=800):
        """Loads a served path, or an address given as a string, in a new tab."""
        page = self.new_tab()
        page.resize(width, height)
        page.go(target if isinstance(target, str) else self.url(target))
        return page


class Page:
    """One tab. A subclass has `navigate`, `resize`, `raise_tab`, `run`, `exceptions`,
    `mouse`, `type`, `press`, `choose_directory` and `capture`."""

    def __init__(self, browser, tab):
        self.browser, self.tab = browser, tab

    def go(self, url):
        self.evaluate("window.isOldPage = true")
        self.navigate(url)
        self.wait("!window.isOldPage && document.readyState == 'complete'")

    def evaluate(self, expression):
        """The value of a JavaScript expression, as JSON carries it. A promise is awaited."""
        return json.loads(self.run(f"Promise.resolve(({expression}))"
                                   ".then(value => JSON.stringify(value ?? null))"))

    def wait(self, expression):
        """The expression's first true value. It may throw meanwhile, as while a page loads."""
        def attempt():
            with contextlib.suppress(BrowserError):
                return self.evaluate(expression)
        return until(attempt, expression)

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def texts(self, selector):
        return self.evaluate(f"Array.from(document.querySelectorAll({json.dumps(selector)}), "
                             "found => found.textContent)")

    def box(self, selector):
        return self.wait(f"document.querySelector({json.dumps(selector)})"
                         ".getBoundingClientRect().toJSON()")

    def shows(self, selector):
        """Whether the user can see the element from its left end to its right."""
        return self.evaluate("""(target => {
            const {left, right, top, height} = target.getBoundingClientRect();
            return [left + 1, right - 1].every(
                x => target.contains(document.elementFromPoint(x, top + height / 2)));
        })""" f"(document.querySelector({json.dumps(selector)}))")

    def errors(self):
        """The page's uncaught exceptions so far."""
        self.evaluate("0")
        return self.exceptions()

    def popups(self):
        """The ids of the open tabs that this page opened."""
        return [tab for tab, opener in self.browser.tabs().items() if opener == self.tab]

    def popup(self, besides=None):
        tabs = until(lambda: [tab for tab in self.popups() if not besides or tab != besides.tab],
                     "a new tab")
        return type(self)(self.browser, tabs[0])

    def hover(self, selector, x=0.5, y=0.5, click=False):
        """Moves the mouse to a fraction of the element's width and height."""
        self.raise_tab()
        box = self.box(selector)
        self.mouse(round(box["x"] + x * box["width"]), round(box["y"] + y * box["height"]), click)

    def click(self, selector, x=0.5, y=0.5):
        self.hover(selector, x, y, click=True)

    def screenshot(self, path):
        self.raise_tab()
        pathlib.Path(path).write_bytes(base64.b64decode(self.capture()))
