"""A real terminal: a tmux server of the test's own, with one shell in it."""

import re
import shlex

from harness import TIMEOUT_S, need, plugin_env, run, until

REVERSE = re.compile(r"\x1b\[(\d+;)*7m")


class Terminal:
    def __init__(self, directory, width=80, height=24):
        self.socket = directory / "tmux"
        self.env = plugin_env(LC_ALL="C.UTF-8", TMUX="", SHELL="/bin/sh")
        self.preload = self.env.pop("LD_PRELOAD", "")
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height,
                  "-c", directory, "sh")

    def tmux(self, *args):
        return run(need("tmux"), "-u", "-S", self.socket, *args, env=self.env).stdout

    def close(self):
        self.tmux("kill-server")

    def start(self, *words, before="", after=""):
        """Types a command. When it ends, the screen shows "status" and its exit status."""
        script = self.socket.with_name("script")
        script.write_text(f"{before} {shlex.join(map(str, words))} {after}\n")
        self.press(f"clear; . {script}; echo status $?", "Enter")

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", "--", key)

    def lines(self):
        return self.tmux("capture-pane", "-p").splitlines()

    def selected(self):
        """The row in reverse video, between the two bars."""
        lines = self.tmux("capture-pane", "-p", "-e").splitlines()
        marked = [i for i, line in enumerate(lines[1:-1], 1) if REVERSE.search(line)]
        return " ".join(self.lines()[marked[0]].split()) if marked else ""

    def wait_until(self, condition):
        until(condition, lambda: "\n".join(["another screen than", *self.lines()]), TIMEOUT_S / 5)

    def wait_for(self, *texts, without=()):
        """Waits until the screen shows each text. Runs of blanks and line ends count as one."""
        def shows():
            screen = " ".join(" ".join(self.lines()).split())
            return all(text in screen for text in texts) and not any(
                text in screen for text in without)
        self.wait_until(shows)

    def wait_for_selection(self, ending):
        self.wait_until(lambda: self.selected().endswith(ending))
