import attrilens


def test_only_a_model_of_other_origin_is_kept_at_a_restart(desk):
    output, kept = (desk.path.with_name(name) for name in ("m.attrilens", "m.attrilens.bak"))

    def run():
        desk.notes.clear()
        desk.answer(work := desk.open(output=output), attribute="furry")
        work.model()
        return any("This replaces" in note for note in desk.notes)

    assert not run()
    attrilens.load(output).add_class("yeti", has=["furry"]).save(output)
    assert not run() and not kept.exists()
    assert "yeti" in attrilens.load(output).classes

    desk.answer(desk.open(), attribute="furry")
    desk.train().save(output)
    trained = output.read_bytes()
    assert run()
    assert not run() and kept.read_bytes() == trained

    desk.path = desk.path.with_name("another.csv")
    assert run()
