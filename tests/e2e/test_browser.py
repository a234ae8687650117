"""The browsers that other tests rely on to be cut off from everything but their own files."""

from browser import Server


def test_the_browser_reaches_only_the_servers_it_was_given(visit, tmp_path):
    (tmp_path / "index.html").write_text("<title>ours</title>")
    with Server(tmp_path) as other:
        page = visit(tmp_path / "index.html")
        assert page.evaluate("document.title") == "ours"
        assert page.evaluate(f"fetch('http://{other.address}/', {{mode: 'no-cors'}})"
                             ".then(() => 'reached', () => 'refused')") == "refused"
        assert other.requests == []


def test_a_pages_exceptions_are_noticed(browser, tmp_path):
    (tmp_path / "index.html").write_text("<script>throw new Error('ours')</script>")
    page = browser.open(tmp_path / "index.html")
    assert "ours" in str(page.errors())
    browser.close_tab(page.tab)
