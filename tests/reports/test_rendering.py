import json
import re

import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.inputs import choice_frame
from truing.reports import charts, html, jupyter, render
from truing.reports.blocks import (
    Chart,
    Document,
    Facts,
    Figure,
    Figures,
    Link,
    Note,
    Section,
    Table,
    Text,
)

MARKUP = "</script><b id=x>[red]{{7*7}}&amp;"
STRICT = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:"


@pytest.fixture(scope="module")
def evaluation():
    table = choice_frame(2000, labels=3, cohorts=2)
    renamed = table.with_columns(
        table[name].replace(["intent_0", "region_0"], MARKUP)
        for name in ("expected", "predicted", "region")
    )
    return truing.evaluate(renamed, max_error="5%", by="region")


def everywhere(text):
    figure = charts.figure(
        charts.bars([text], [1], name=text), x=charts.axis(text), y=charts.axis()
    )
    blocks = [
        Text(text, "bad", Link(text, "/a?b=1&c=2")),
        Note(text),
        Figures([Figure(text, text, f"{text}; {text}")]),
        Facts([(text, text)]),
        Table([text, text], [[f"{text}_{text}", f"1 ({text}"]], text),
        Chart(figure, text, text),
    ]
    return Document(text, blocks, [Section(text, blocks), Section(text, blocks, folded=True)], text)


def test_text_stays_text_in_a_fragment():
    page = html.fragment(everywhere(MARKUP))
    assert "<b id" not in page
    assert page.count("</script>") == page.count('<script type="application/json">') == 3
    assert 'href="/a?b=1&amp;c=2"' in page
    assert not re.search(r"<style|\sstyle=|<script>", page)


def test_a_link_cannot_run_script():
    assert "href" not in html.fragment([Text(Link("here", "javascript:void(0)"))])


def test_text_stays_text_in_a_terminal():
    shown = render.text(everywhere("[red]a\x1b[2J :smile:"))
    assert "\x1b" not in shown
    assert shown.count("[red]a\\x1b[2J :smile:") > 10


def test_a_narrow_terminal_cuts_no_figure_short():
    cells = [f"{number}" * 30 for number in range(6)]
    shown = render.text(Document("", [Table(list("abcdef"), [cells])]))
    assert all(shown.count(str(number)) == 30 for number in range(6))


def test_small_results_show_themselves():
    rate = truing.error_rate([0] * 300)
    assert "0.994%" in str(rate)
    assert "0 of 300" in rate._repr_html_()
    assert len(rate.to_html()) < 20_000


def test_a_notebook_gets_the_charts_without_the_script(evaluation):
    from plotly.graph_objects import Figure as Checked

    outputs = list(jupyter.bundles(render.present(evaluation)))
    figures = [each[kind] for each in outputs for kind in each if "plotly" in kind]
    assert len(figures) == 4
    for figure in figures:
        Checked(figure["data"], figure["layout"])  # raises on anything that Plotly does not know
    assert outputs[0]["text/plain"] == str(evaluation)
    assert "Labels to check" in outputs[-1]["text/html"]
    assert len(json.dumps(outputs)) < 200_000
    assert "<script" not in evaluation._repr_html_()


def test_charts_do_not_grow_with_the_table():
    small, large = (truing.evaluate(choice_frame(rows)) for rows in (2000, 100_000))
    assert len(html.fragment(render.present(large))) < 1.2 * len(
        html.fragment(render.present(small))
    )


def test_gaps_and_dates_reach_the_page_as_json():
    days = np.arange("2026-01-01", "2026-01-03", dtype="M8[D]")
    line = charts.line(days, np.array([0.5, np.nan]))
    page = html.fragment([Chart(charts.figure(line, x=charts.axis(), y=charts.axis()), "")])
    [trace] = json.loads(re.search('json">(.*)</script>', page)[1])["data"]
    assert (trace["x"], trace["y"]) == (["2026-01-01", "2026-01-02"], [0.5, None])


def test_a_saved_page_draws_offline_fits_a_phone_and_prints(browser, evaluation, tmp_path):
    from axe_playwright_python.sync_playwright import Axe

    evaluation.to_html(path := tmp_path / "report.html")
    page, problems, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector("html[data-charts]", state="attached")
    assert (problems, requests) == ([], [path.as_uri()])
    assert page.locator(".js-plotly-plot").count() == 4
    assert page.locator("#x").count() == 0
    assert "</script><b id=x>[red" in page.locator(".t-phone-key:visible").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert Axe().run(page).response["violations"] == []
    assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 6
    page.locator("summary").first.click()
    page.locator("details .js-plotly-plot").nth(3).wait_for()
    page.close()


def test_a_phone_shows_every_column_and_a_large_confusion_matrix(browser, tmp_path):
    rng = np.random.default_rng(1)
    names = [f"a_long_name_for_the_answer_number_{number}" for number in range(12)]
    table = {name: rng.choice(names, 600) for name in ("expected", "predicted")}
    found = truing.evaluate(pl.DataFrame(table | {"confidence": rng.random(600)}))
    found.to_html(path := tmp_path / "report.html")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(path.as_uri())
    page.wait_for_selector("html[data-charts]", state="attached")
    overflows = "tables => tables.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.eval_on_selector_all(".t-table", overflows) == 0
    assert page.locator(".hm image").bounding_box()["width"] > 280
    assert "12: a_long_name" in page.locator(".t-phone-key:visible").inner_text()
    page.close()


def test_a_fragment_draws_under_a_strict_content_security_policy(browser, evaluation):
    body = (
        '<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/report.css">'
        f"{html.fragment(render.present(evaluation))}"
        '<script src="/charts.js"></script><script src="/plotly.min.js"></script>'
    )

    def serve(route):
        if asset := html.assets().get(route.request.url.rpartition("/")[2]):
            return route.fulfill(path=asset)
        headers = {"Content-Security-Policy": STRICT}
        return route.fulfill(body=body, content_type="text/html", headers=headers)

    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.route("**/*", serve)
    page.goto("http://localhost/")
    page.wait_for_selector("html[data-charts]", state="attached")
    assert "</script><b id=x>[red…7*7}}&amp;" in "".join(page.locator(".ytick").all_text_contents())
    layers = [each.bounding_box() for each in page.locator(".t-plot").first.locator("svg").all()]
    assert len(layers) > 1 and all(layer == layers[0] for layer in layers)
    # Plotly tries to add its stylesheet for maps whatever it is told, and no chart needs that.
    assert len(problems) <= 1 and all("inline style" in each for each in problems)
    page.close()


@pytest.mark.parametrize(
    ("days", "ticked"),
    [(["2027-01-03"], True), (["2027-01-02", "2027-01-03"], True), (["2027-01", "2027-02"], False)],
)
def test_a_chart_of_a_few_days_has_no_ticks_between_them(days, ticked):
    line = charts.line(days, [1] * len(days))
    figure = charts.figure(line, x=charts.axis("", "date"), y=charts.axis())
    assert figure["layout"]["xaxis"].get("tickvals") == (days if ticked else None)
