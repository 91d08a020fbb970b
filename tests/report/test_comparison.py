import numpy as np
from click.testing import CliRunner

from attrilens.cli import main
from tests.browser import MARKUP, overflows
from tests.shop import shop


def test_the_report_shows_the_comparison(page, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = shop(each=100, seed=2).seen()
    table = test.table.assign(image=[f"{MARKUP[:-9]}{row}.jpg" for row in range(800)])
    good = model.predict(table, features=test.X)
    bad = good.assign(horn=np.r_[1 - good.horn[:150], good.horn[150:]])
    for name, frame in {"truth": table, "good": good, "bad": bad}.items():
        frame.to_csv(f"{name}.csv", index=False)
    command = "score bad.csv truth.csv --against good.csv --report report.html"
    assert CliRunner().invoke(main, command.split(), catch_exceptions=False).exit_code == 0

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    section = page.locator("#comparison")
    assert section.locator("h2").inner_text() == "Comparing bad.csv with good.csv"
    rows = [text.split("\t") for text in section.locator("tbody tr:visible").all_inner_texts()]
    outcomes = {row[0]: row[-1] for row in rows}
    assert [outcomes[name] for name in ("Mean AP", "Calibration error", "horn")] == ["worse"] * 3
    assert outcomes["Class accuracy"] == outcomes["tail"] == "unclear"
    name, this, other, difference, *_ = rows[6]
    assert name == "horn"
    assert float(this) < float(other) - 10
    assert difference.startswith("\N{MINUS SIGN}")

    section.get_by_text("150 answers differ").click()
    assert section.locator(".texts tbody tr").count() == 100
    assert section.locator(".texts td").first.inner_text() == table.image[0]
    assert not overflows(page)
    # The script behind the report's own table of attributes leaves these tables alone.
    page.fill("#filter", "wings")
    assert section.locator("tbody tr:visible").count() == len(rows) + 100
