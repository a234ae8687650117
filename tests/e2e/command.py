"""Running the bt2-stacktrace command: as built, or installed and as an ordinary user."""

import contextlib
import os
import pathlib
import shutil
import subprocess
import tempfile

from harness import BUILD, ON_ONE_CPU, chrome_calls, run, skip, trees
from recorder import USER

COMMAND = BUILD / "bt2-stacktrace"
AWKWARD = "a b 'c' \"d\" $e é日本"


def command(*args, **options):
    return run(COMMAND, *args, **options)


def shown(*args, program=COMMAND, **options):
    """The call trees that the command finds in its inputs, one for each track."""
    return list(trees(chrome_calls(run(program, "chrome", *args, **options).stdout)).values())


@contextlib.contextmanager
def open_directory():
    """One that the ordinary user can reach, unlike pytest's own."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="stacktrace-")).resolve()
    path.chmod(0o777)
    try:
        yield path
    finally:
        shutil.rmtree(path)


def install(prefix, **env):
    """Naming the one component spares install_manifest.txt, which a real install may have left."""
    run("cmake", "--install", BUILD, "--component", "Unspecified", "--prefix", prefix,
        env={**os.environ, **env})


def in_namespace(*words, **options):
    """Runs a command that may mount file systems, which only it then sees."""
    unshare = ["unshare", "--mount", *["--map-current-user", "--keep-caps"] * bool(os.geteuid())]
    if run(*unshare, "true", check=False).returncode:
        skip("mount namespaces are not allowed here")
    return run(*unshare, *words, **options)


class Installed:
    """The command under `prefix`, run in `directory` by an ordinary user."""

    on_one_cpu = ON_ONE_CPU

    def __init__(self, prefix, directory):
        self.path = prefix / "bin/bt2-stacktrace"
        self.directory = directory
        self.options = dict(cwd=directory, env={**os.environ, "HOME": str(directory)}, **USER)

    def __call__(self, *args, **options):
        return run(self.path, *args, **{**self.options, **options})

    def spawn(self, *args, **options):
        return subprocess.Popen([self.path, *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, text=True, **{**self.options, **options})

    def shown(self, *args):
        return shown(*args, program=self.path, **self.options)
