"""The page in Chromium. Every test also fails on a request, a console message or text that ran as code."""

import shutil

import numpy as np
import pytest

import jaxtopics as jt
from jaxtopics.cli.names import TopicTable
from jaxtopics.report import Report
from jaxtopics.report.findings import MeasuredView
from jaxtopics.report.views import Card, View

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))

    def show(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    assert not events and not any(frame.evaluate("window.ran") for frame in page.frames)
    page.close()


def test_every_tab_fits_a_phone_and_markup_stays_text(show, report):
    page = show(report.html())
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.inner_text("h1") == page.title() == report.title
    assert report.title in page.inner_text(".passage")
    assert page.get_by_role("tab").all_inner_texts() == ["Topics", "Over time", "By group", "Model"]
    for tab in page.get_by_role("tab").all():
        tab.click()
        assert (
            page.evaluate("document.documentElement.scrollWidth") <= 340 and not page.locator("img").count()
        )
    assert f"{report.settings['held_out']['perplexity']:.0f}" in page.inner_text("#panel-3 h2")
    assert "stability" in page.inner_text("#panel-3 thead")


def test_by_keyboard_alone(show, report):
    page = show(report.html())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def chosen():
        return page.inner_text(".heading .badge")

    assert chosen() == "1"  # the largest
    press("Tab", "Tab", "Tab", "Tab", "ArrowDown")
    assert chosen() == "2"
    press("End", "Tab", "Tab", "Tab", "Tab", "Home")
    assert chosen() == "0" and page.inner_text("#words button") == "news"
    press("End")
    assert page.inner_text("#words button") == "ebola"
    assert "peak month\nOct 2014" in page.inner_text(".heading")
    page.focus(".chart")
    press("ArrowRight")
    assert page.inner_text(".chart + p").startswith(f"Nov 2014: {report.over_time.mean[10, 0]:.1%}")
    page.focus("#tab-0")
    press("ArrowRight", "Tab")
    assert page.inner_text("#panel-1 h3").startswith("Rising") and page.inner_text(":focus .badge") == "0"
    press("Tab", "Enter")
    assert chosen() != "0" and page.is_visible("#words")


def test_search(show, report):
    page = show(report.html())
    for query, topics in (
        ("#Ebola", ["0"]),
        ("cafe", ["1"]),
        ("stad", ["2"]),
        ("news", list("120")),
        ("zebra", []),
    ):
        page.get_by_role("searchbox").fill(query)
        assert page.locator(".topic-list .badge").all_inner_texts() == topics
    assert "No name or indexed word" in page.get_by_role("status").inner_text()


def test_names_typed_in_the_page_last_and_come_back_as_a_file(show, report):
    page = show(report.html())
    page.get_by_label("Name of topic 1").fill('=Trade, "fair"')
    page.reload()
    assert '=Trade, "fair"' in page.inner_text("#topic-1")
    with page.expect_download() as download:
        page.get_by_text("Save topics.csv").click()
    assert "\"'=Trade" in download.value.path().read_text()
    assert TopicTable.read(download.value.path()).names == {0: "", 1: '=Trade, "fair"', 2: report.names[2]}


def test_in_a_notebook_with_one_document_and_a_models_own_view(show, fitted):
    report = Report(fitted, ["ebola virus"], time=["2020-01-01"], group=["a"])
    card = Card("Flu", lists=[("symptoms", [("<b>fever", 0.5)]), ("treatments", [])])
    tree = Card("", topic=0, children=[Card("", lists=[("words", [("<i>mild", 0.5)])], topic=2)])
    report.views = [
        MeasuredView(View("ailment", "", [card], report.topics_sheet), over_time=report.over_time),
        MeasuredView(View("level", "", [tree], report.topics_sheet)),
    ]
    frame = show(report._repr_html_()).frame_locator("iframe")
    for name in ("Over time", "By group", "Model", "Ailments"):
        frame.get_by_role("tab", name=name).click()
    assert "<b>fever" in frame.locator(".cards").inner_text()
    frame.get_by_role("tab", name="Levels").click()
    for shown in (False, True):
        frame.get_by_role("button", name="Topics below topic 0").click()
        assert frame.get_by_text("<i>mild").is_visible() == shown
    frame.locator(".tree ul .chip").click()
    assert frame.locator(".heading .badge").inner_text() == "2"


def test_atam_shows_true_shares_and_who_owns_a_symptom(show):
    texts = [
        f"{'fever cough' if row % 2 else 'rash itch'} {'home work' if row % 3 else 'game team'}"
        for row in range(300)
    ]
    fitted = jt.fit(
        jt.ATAM(2, 2, symptoms=["fever", "cough", "rash", "itch"], references={"flu": "fever"}), texts
    )
    sizes, others = fitted.token_shares()
    np.testing.assert_allclose(sizes, np.asarray(fitted.sizes) / 1200, rtol=1e-3)
    assert sizes.sum() < 0.7 and sizes.sum() + sum(map(np.sum, others.values())) == pytest.approx(1, abs=1e-3)
    page = show(Report(fitted, texts).html())
    assert f"{sizes.max():.1%}" in page.inner_text(".heading .facts")
    page.fill("input[type=search]", "fever")
    assert page.get_by_role("status").inner_text().startswith("Uses of “fever”: flu ")
