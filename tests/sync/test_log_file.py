"""The log's file, damaged in the ways that disks, editors and kills damage files."""

import pytest

import attrilens


@pytest.fixture
def log(desk):
    desk.answer(desk.open(), 3, "furry")
    return desk.path.with_suffix(".answers.jsonl")


def test_a_line_that_a_kill_cut_short_is_passed_over(desk, log):
    log.write_bytes(log.read_bytes() + b'{"id":"b000000","par')
    desk.answer(desk.open(), attribute="furry")
    assert len(desk.open().answers()) == 96


def test_a_line_that_is_read_while_it_is_written_is_read_again(desk, log):
    work, table, before = desk.open(), desk.path.read_bytes(), log.read_bytes()
    desk.answer(desk.open(), attribute="furry")
    whole = log.read_bytes()
    desk.path.write_bytes(table)
    log.write_bytes(whole[: len(before) + 40])
    assert len(work.answers()) == 72
    log.write_bytes(whole)
    assert len(work.answers()) == 96


def test_a_log_that_an_editor_has_saved_still_opens(desk, log):
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n").rstrip())
    desk.answer(desk.open(), attribute="furry")
    assert desk.open().undo()
    assert len(desk.open().answers()) == 72


@pytest.mark.parametrize(
    "line",
    [b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", b'{"id":1}', b""],
    ids=["nested", "no event", "missing"],
)
def test_a_damaged_log_is_named_and_nothing_is_changed(desk, log, line):
    lines = log.read_bytes().splitlines()
    lines[-2] = line
    log.write_bytes(content := b"\n".join(lines))
    table = desk.path.read_bytes()
    with pytest.raises(attrilens.InputError, match=r"labels\.answers\.jsonl is damaged at line"):
        desk.open()
    assert (log.read_bytes(), desk.path.read_bytes()) == (content, table)
    log.unlink()
    assert desk.open().progress(train=False).set_index("attribute").random["furry"] == 24


def test_a_log_of_a_later_format_is_refused(desk, log):
    log.write_bytes(log.read_bytes().replace(b'"format":2', b'"format":3'))
    with pytest.raises(attrilens.InputError, match="later attrilens"):
        desk.open()


def test_an_older_log_from_a_backup_keeps_the_tables_later_answers(desk, log):
    backup = log.read_bytes()
    desk.answer(work := desk.open(), 3, "furry")
    before = work.answers()[["value", "validation"]]
    log.write_bytes(backup)
    assert work.answers()[["value", "validation"]].equals(before)
