import pytest
from report import examples
from report.chromium import browser

from ubunye_ci.report.render import write_report

pytestmark = pytest.mark.xdist_group("chromium")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    write_report(examples.check(folder), folder)
    return folder / "report.html"


def texts(page, selector):
    return page.value(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")


def test_shows_the_diff_and_loads_nothing_else(page, check):
    page.open(check)
    assert texts(page, "h1") == ["Ubunye check failed"]
    assert len(texts(page, "svg .node")) == 5
    assert texts(page, ".card h4 code")[:3] == ["total", "discount", "country"]
    assert page.value("document.querySelector('.histogram').offsetHeight") > 0
    assert " → " in texts(page, "td.edited")[0]
    assert texts(page, ".diff .added") == ["+retries=0"]
    assert "reading orders\nwrote 903 rows" in texts(page, "pre")
    requested = [event["request"]["url"] for event in page.seen("Network.requestWillBeSent")]
    assert requested == [check.as_uri()]
    assert page.seen("Log.entryAdded") + page.seen("Runtime.exceptionThrown") == []


def test_follows_the_colour_scheme_and_fits_a_phone(page, check):
    red = "parseInt(getComputedStyle(document.body).{}.slice(4))".format
    for scheme, sign in (("light", 1), ("dark", -1)):
        page.open(check, scheme, width=380)
        assert sign * (page.value(red("backgroundColor")) - page.value(red("color"))) > 200
        assert page.value("document.documentElement.scrollWidth") == 380


def test_the_filter_narrows_and_the_graph_opens_a_task(page, check):
    page.open(check)
    page.value("document.querySelector('input').focus()")
    page.call("Input.insertText", text="BASKET")
    assert texts(page, ".task:not([hidden]) > summary b") == ["shop/report/basket_size"]
    page.value("document.querySelector('.node').dispatchEvent(new Event('click', {bubbles: true}))")
    assert texts(page, ".task[open]:not([hidden]) > summary b") == ["shop/ingest/customers"]


def test_a_backfill_is_a_grid(page, tmp_path):
    write_report(examples.backfill(), tmp_path)
    page.open(tmp_path / "report.html")
    assert texts(page, ".grid td") == ["skipped", "failed", "1,200", "blocked"]
    assert texts(page, ".task[open] td .pill") == ["written", "unknown"]


def test_hostile_text_is_shown_as_it_is(page, tmp_path):
    text = "javascript:x//\"'></title></pre></svg><img src=x onerror=alert(1)><script>x()</script>"
    write_report(examples.saying(text), tmp_path)
    page.open(tmp_path / "report.html")
    assert texts(page, "ins") == [text]
    assert texts(page, "img, main script, [onerror], [href^=javascript]") == []
