"""What `cmake --install` and CPack ship. test_record.py runs a prefix that was moved."""

import os
import re

import pytest

from command import Installed, install, open_directory
from harness import BUILD, ROOT, babeltrace, build, need, plugin_env, run, shared

PLUGIN = "babeltrace-plugin-stacktrace.so"


def system_plugin(root):
    libdir = run("pkg-config", "--variable=libdir", "babeltrace2").stdout.strip()
    return root / libdir.lstrip("/") / "babeltrace2/plugins" / PLUGIN


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    root = tmp_path_factory.mktemp("staged")
    install("/usr/local", DESTDIR=str(root))
    return root


def test_a_system_install_puts_the_plugin_where_babeltrace_looks(staged):
    plugin = system_plugin(staged)
    own = plugin.with_name("babeltrace-plugin-ctf.so").relative_to(staged)
    assert plugin.is_file() and not plugin.is_symlink()
    assert f"/{own}" in babeltrace("help", "ctf").stdout


def test_babeltrace_finds_an_install_in_the_home_directory(tmp_path):
    install(tmp_path / ".local")
    result = run("babeltrace2", "help", "stacktrace", env=plugin_env(HOME=str(tmp_path)))
    assert str(tmp_path) in result.stdout


def test_other_traces_read_the_same_with_the_plugin():
    trace = shared("data/lttng/glxgears")
    trace = sorted(trace.rglob("metadata"))[0].parent
    assert babeltrace(trace).stdout == run("babeltrace2", trace).stdout


def test_only_the_entry_symbols_are_exported(staged):
    listing = run("nm", "--dynamic", "--defined-only", system_plugin(staged)).stdout
    names = [line.split()[-1] for line in listing.splitlines()]
    assert names and all(name.startswith("__bt_get_") for name in names)


def test_man_pages_cover_each_subcommand_and_format_cleanly(staged):
    pages = {path.name: path for path in staged.glob("usr/local/share/man/man*/*")}
    assert {"bt2-stacktrace.1", "bt2-stacktrace-record.1", "bt2-stacktrace-text.1",
            "babeltrace2-plugin-stacktrace.7"} <= set(pages)
    result = run(need("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", *pages.values())
    assert not result.stderr and "--min-duration DURATION" in result.stdout


def test_the_installed_manual_has_no_dead_link(staged):
    links = [page.parent / target for page in staged.rglob("*.md")
             for target in re.findall(r"\]\(([\w./-]+)[#)]",
                                      re.sub("`.*?`", "", page.read_text()))]
    assert links and [link for link in links if not link.exists()] == []


def test_the_deb_records_and_shows_a_program():
    need("dpkg-shlibdeps")
    with open_directory() as path:
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", path, cwd=path)
        package, = path.glob("bt2-stacktrace_*.deb")
        depends = run("dpkg-deb", "--field", package, "Depends").stdout
        assert all(name in depends for name in ("lttng-tools", "libbabeltrace2", "libdw1"))

        run("dpkg-deb", "--extract", package, path / "root")
        assert system_plugin(path / "root").is_file()
        assert (path / "root/usr/share/bash-completion/completions/bt2-stacktrace").is_file()
        for file in (path / "root/usr/bin/bt2-stacktrace", system_plugin(path / "root")):
            assert os.fsencode(f"{ROOT}/plugins\0") not in file.read_bytes()

        cli = Installed(path / "root/usr", path)
        cli("record", "--buffer-size=1M", "--hooks=exact", build(path / "program", "recorded.c"))
        assert cli.shown("trace") == ["main(leaf)"]
