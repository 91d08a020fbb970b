import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import attrilens
from attrilens.cli import main
from tests.shop import HIDDEN, shop, signatures

COMMAND = [sys.executable, "-m", "attrilens"]


def run(line, *more, code=0):
    result = CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def frame(result):
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, model, fresh):
    monkeypatch.chdir(tmp_path)
    model.save("m.attrilens")
    fresh.table.to_csv("new.csv", index=False)
    np.save("new.npy", fresh.X)


def test_train_says_how_it_read_the_table_and_how_good_the_model_is(fresh):
    fresh.table.assign(price=np.linspace(1, 99, 360)).to_csv("new.csv", index=False)
    text = run("train new.csv --features new.npy --ignore tail,spots -o out").stdout
    assert re.search(r"price +passed over", text)
    assert re.search(r"colour +one of blue, green, red", text)
    assert re.search(r"Mean attribute AUC +(99|100)\.", text)
    assert "tail" not in attrilens.load("out").attributes


def test_predict_writes_what_python_returns(model):
    expected = model.predict(features="new.npy")
    run("predict m.attrilens --features new.npy -o out.csv")
    run("predict m.attrilens --features new.npy -o out.csv")
    for found in pd.read_csv("out.csv"), frame(run("predict m.attrilens --features new.npy")):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize(
    "line",
    [
        "predict m.attrilens new.csv --features new.npy --fill -o out.csv",
        "predict m.attrilens --features new.npy -o out.csv",
        "search m.attrilens horn --features new.npy -o out.csv",
        "audit m.attrilens new.csv --features new.npy -o out.csv",
        "classes m.attrilens -o out.csv",
        "schema new.csv -o out.toml",
        "evaluate m.attrilens new.csv --features new.npy --report out.html",
    ],
)
def test_an_output_is_replaced_unasked_only_while_it_is_unchanged(line):
    run(line)
    run(line)
    out = Path(line.split()[-1])
    ours = out.read_bytes()
    out.write_bytes(corrected := ours.replace(b"o", b"a", 1))
    assert "--force" in run(line, code=1).stderr
    assert out.read_bytes() == corrected
    run(line, "--force")
    assert out.read_bytes() == ours


def test_a_filled_copy_keeps_the_file_as_it_was(fresh):
    text = "Prüfung\r\n" + fresh.table.assign(horn="?").to_csv(
        sep=";", index=False, lineterminator="\r\n"
    )
    Path("new.csv").write_bytes(text.encode("cp1252"))
    run("predict m.attrilens new.csv --features new.npy --fill -o out.csv")
    lines = Path("out.csv").read_bytes().decode("cp1252").split("\r\n")
    assert lines[0] == "Prüfung"
    assert lines[1] == text.split("\r\n")[1] + ";model_labelled;model_confidence;row_checked"


def test_a_guess_is_written_out_edited_and_followed():
    run("schema new.csv -o new.schema.toml")
    schema = Path("new.schema.toml")
    schema.write_text(schema.read_text().replace('horn = "yes/no"', 'horn = "ignore"'))
    run("train new.csv --features new.npy -o out")
    assert {"horn", "tail"} & set(attrilens.load("out").attributes) == {"tail"}
    Path("other.toml").write_text('colour = ["red"]')
    assert "line" in run("train new.csv --features new.npy --schema other.toml -o o", code=1).stderr


@pytest.mark.parametrize(
    "words", ["classes m.attrilens", "explain m.attrilens --features new.npy --row 0"]
)
def test_output_in_a_narrow_encoding_is_no_error(words):
    run("add-class m.attrilens 红 --has horn")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*COMMAND, *words.split()], capture_output=True, env=env)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_report_is_written_though_nobody_reads_the_figures():
    words = "evaluate m.attrilens new.csv --features new.npy --report r.html"
    with subprocess.Popen([*COMMAND, *words.split()], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert Path("r.html").stat().st_size > 10_000


def test_the_life_of_an_added_class():
    run(f"add-class m.attrilens {HIDDEN} --has furry,horn --has wings --lacks tail")
    figures = json.loads(run("evaluate m.attrilens new.csv --features new.npy --json").stdout)
    assert figures["per_class_accuracy"] > 0.85
    assert re.search(f"{HIDDEN} +added +furry, horn, wings", run("classes m.attrilens").stdout)
    run("adapt m.attrilens --features new.npy")
    run(f"rename-class m.attrilens {HIDDEN} beast -o renamed")
    assert list(attrilens.load("renamed").added) == ["beast"]
    run(f"remove-class m.attrilens {HIDDEN} -o less")
    signatures().to_csv("s.csv", index=False)
    run("add-class less --signatures s.csv -o more")
    assert [HIDDEN in attrilens.load(m).classes for m in ("m.attrilens", "less", "more")] == [
        1,
        0,
        1,
    ]


def test_explain_search_audit_and_fill(fresh):
    row = int((fresh.table["class"] == "goat").argmax())
    assert run(f"explain m.attrilens --features new.npy --row {row}").stdout.startswith("goat (")
    why = json.loads(
        run(f"explain m.attrilens --features new.npy --row {row} --lacks horn --json").stdout
    )
    assert why["missing"] == ["horn"] or why["predicted"] != "goat"
    found = frame(run("search m.attrilens --features new.npy --top 5", "horn and not tail"))
    assert fresh.table.loc[found["row"], ["horn", "tail"]].values.tolist() == [[1, 0]] * 5
    fresh.table.assign(horn=fresh.table.horn ^ (fresh.table.index == row)).to_csv(
        "new.csv", index=False
    )
    assert row + 2 in set(frame(run("audit m.attrilens new.csv --features new.npy --top 2")).line)
    fresh.table.assign(horn="?").to_csv("new.csv", index=False)
    filled = frame(run("predict m.attrilens new.csv --features new.npy --fill"))
    assert (filled.horn == fresh.table.horn).mean() > 0.95


@pytest.mark.parametrize(
    "line",
    [
        "train new.csv --features new.npy -o new.csv",
        "train new.csv --features new.npy -o new.npy",
        "train new.csv --features new.npy -o notes.txt",
        "predict m.attrilens new.csv --features new.npy --fill -o new.csv",
        "predict m.attrilens --features new.npy -o new.csv",
        "predict m.attrilens --features new.npy -o new.npy",
        "add-class m.attrilens yak --has horn -o new.csv",
        "evaluate m.attrilens new.csv --features new.npy --report m.attrilens",
    ],
)
def test_no_output_overwrites_a_users_file(line):
    Path("notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_names_stay_text_in_a_terminal_and_a_spreadsheet():
    known = shop()
    known.table.rename(columns={"horn": "=1+1", "tail": "[bold]x[/red]"}).to_csv(
        "new.csv", index=False
    )
    np.save("new.npy", known.X)
    assert "[bold]x[/red]" in run("train new.csv --features new.npy -o odd").stdout
    assert ",'=1+1," in run("predict odd --features new.npy").stdout
    said = run("add-class odd --has furry", "\x1b]0;title\x07").output + run("classes odd").output
    assert "title" in said
    assert not {"\x1b", "\x07"} & set(said)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["predict", "new.csv", "a.jpg"], "not an attrilens model"),
        (["train", "absent.csv", "-o", "out"], "absent.csv"),
        (["search", "m.attrilens", "horn and", "--features", "new.npy"], r"\^"),
    ],
)
def test_errors_go_to_standard_error_without_a_traceback(words, message):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(message, done.stderr)
    assert "Traceback" not in done.stderr


def test_a_closed_pipe_and_ctrl_c_end_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*COMMAND, "predict", "m.attrilens", "--features", "new.npy"], **pipes
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    os.mkfifo("slow")
    with (
        subprocess.Popen([*COMMAND, "classes", "slow"], **pipes) as process,
        Path("slow").open("wb"),
    ):
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_a_full_disk_leaves_the_old_model_whole():
    before = Path("m.attrilens").read_bytes()
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", *COMMAND]
    done = subprocess.run(
        [*limited, "add-class", "m.attrilens", "yak", "--has", "horn"], capture_output=True
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
    assert Path("m.attrilens").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--help", "numpy pandas rich"),
        ("predict m.attrilens --features new.npy", "scipy sklearn numba"),
    ],
)
def test_quick_commands_leave_the_slow_libraries_alone(words, unwanted):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not set(re.findall(r"\| +(\w+)", imports)) & set(unwanted.split())


def test_the_docs_name_every_command_and_option():
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    documented = set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", page)) - {"--help", "--version"}
    options = {o for c in main.commands.values() for p in c.params for o in p.opts if o[:2] == "--"}
    assert documented == options
    assert all(f"attrilens {name}" in page for name in main.commands)
