"""Building programs with gcc's entry and return calls or with XRay's sleds, and recording them."""

import collections
import os
import shlex

from command import command
from harness import BUILD, build, calls, chrome_calls, need, run

XRAY = ["-fxray-instrument", "-fxray-instruction-threshold=1", "-fnoxray-link-deps"]

Recording = collections.namedtuple("Recording", "path output notes")


def hook_flags(compiler, pkg_config_path=BUILD):
    if compiler.startswith("clang"):
        return XRAY
    return shlex.split(run(need("pkg-config"), "--cflags", "--libs", "bt2-stacktrace-hooks",
                           env={**os.environ, "PKG_CONFIG_PATH": str(pkg_config_path)}).stdout)


def build_optimised(output, compiler, *arguments):
    """At -O2, unless `arguments` has another level."""
    return build(output, *arguments, *hook_flags(compiler), compiler=compiler,
                 flags=["-O2", "-g", "-pthread"])


def record(directory, *arguments, **options):
    path = directory / "trace"
    result = command("record", "--overwrite", "-o", path, *arguments, **options)
    return Recording(path, result.stdout, result.stderr)


def calls_of(recording, *options):
    return chrome_calls(command("chrome", recording.path, *options).stdout)


def behind_ctf_fs(recording):
    return calls([recording.path / "calls", "--input-format", "ctf"])
