"""The routes for a team, and for looking over answers. They lie under ``/api/label``."""

from dataclasses import replace

import numpy as np
import pandas as pd
from fastapi import APIRouter, Request

from attrilens.labelling.agreeing import Comparison, answer_counts
from attrilens.labelling.answer_list import value_of
from attrilens.labelling.pages import blank_page, find_asked
from attrilens.model.query import parse_query
from attrilens.web import team_messages as m
from attrilens.web.api import Space
from attrilens.web.desk import Desk
from attrilens.web.labelling_messages import Signed, Written
from attrilens.web.workspace import Loaded

router = APIRouter()


@router.post("/team", summary="See who has answered, and how well they agree")
def team(desk: Desk, signed: Signed, request: Request) -> m.Team:
    work = desk.work
    with work.reading():
        compared, counts = work.comparisons(), answer_counts(work.synced.record, work.synced.view)
        name, undone = work.labeller(**signed.who).name, len(work.undone(**signed.who))
    return m.Team(
        labeller=name,
        shared=request.app.state.secret is not None,
        undone=undone,
        attributes=list(map(_agreement, compared)),
        labellers=[_colleague(name, count, compared) for name, count in counts.most_common()],
    )


@router.post("/hold", status_code=204, summary="Keep a page from others longer, or give it back")
def hold(desk: Desk, in_hand: m.PageInHand) -> None:
    """A page is kept for ten minutes from when it was last asked for or held."""
    page = None
    if in_hand.attribute is not None:
        page = replace(blank_page(in_hand.attribute, in_hand.keys), revision=in_hand.revision)
    desk.work.hold(page, **in_hand.who)


@router.post("/list", summary="List the table's answers for an attribute")
def answers(desk: Desk, wanted: m.AnswersWanted) -> m.Answers:
    work, by_doubt = desk.work, wanted.order == "doubt"
    value = wanted.value if "value" in wanted.model_fields_set else ...
    with work.reading() as planner:
        record = work.synced.record
        definition = find_asked(record, wanted.attribute)
        listed = work.answers(
            definition.name,
            value=value,
            labeller=wanted.labeller,
            source=wanted.source,
            doubt=by_doubt,
        )
        # Whoever was outvoted has a part in a disagreement too.
        fitting = listed["disputed"] if wanted.disputed else listed["in_table"]
        fitting &= planner.usable[listed.index] & ~listed["key"].isin(wanted.without)
        listed = listed[fitting].drop_duplicates("key")
        listed = listed.sort_values(
            "doubt" if by_doubt else "time", ascending=wanted.order == "oldest", kind="stable"
        )
        disputes = work.disagreements(definition.name).set_index("key")
        shown = [
            _answer(answer | desk.tile(int(row)), disputes)
            for row, answer in listed[: wanted.top].to_dict("index").items()
        ]
        revision = record.id_of(record.revision)
    return m.Answers(
        attribute=definition.name,
        kind=definition.kind,
        values=list(definition.values),
        revision=revision,
        answers=shown,
        more=len(listed) - len(shown),
        notes=desk.messages.take(),
    )


@router.post("/correct", summary="Correct answers, accept a model's, or settle disagreements")
def correct(desk: Desk, given: m.Corrections) -> Written:
    """They are on the disk when this returns."""
    corrections = pd.DataFrame(list(given.values.items()), columns=["key", "value"], dtype=object)
    corrections["attribute"] = given.attribute
    corrections.attrs["revision"] = given.revision
    ids = desk.work.correct(corrections, **given.who)
    desk.saver.changed()
    return Written(id=ids[0] if ids else None, notes=desk.messages.take())


@router.post("/said", summary="See what people have said of a search's hits")
def said(space: Space, desk: Desk, searched: m.Searched) -> m.PeopleSaid:
    names, work = _named_in(space.current(), searched.query), desk.work
    answers: list[list[m.Said]] = [[] for _ in searched.pictures]
    with work.reading():
        record = work.synced.record
        rows = desk.rows_of([(picture.id, picture.box) for picture in searched.pictures])
        asked = [d for d in record.asked if ("class" if d.kind == "class" else d.name) in names]
        for definition in asked:
            cells = record.standing(definition.id)[work.synced.view.items[rows]]
            values, provenances = cells.listed(), cells.listed_provenances()
            for place in np.flatnonzero(cells.by_person & (rows >= 0)).tolist():
                value, labeller = value_of(definition, values[place]), provenances[place].labeller
                answers[place].append(
                    m.Said(attribute=definition.name, value=value, labeller=labeller)
                )
    return m.PeopleSaid(answers=answers, attributes=[definition.name for definition in asked])


def _named_in(loaded: Loaded, query: str) -> set[str]:
    """The attributes of which a query names a value. It may name ``class``."""
    schema = loaded.gallery.scored(loaded.model).collection.schema
    columns = parse_query(query, schema).columns
    parts = zip(schema.attributes, schema.spans, strict=True)
    return {part.name for part, span in parts if any(span.start <= c < span.stop for c in columns)}


def _answer(answer: dict, disputes: pd.DataFrame) -> m.Answer:
    """One row of `Labelling.answers` with its tile. In a dispute, it has the value that leads."""
    votes, doubt = [], answer.get("doubt", np.nan)
    if answer["disputed"]:
        answer["value"], cast = disputes.loc[answer["key"], ["value", "votes"]]
        votes = [m.Vote(labeller=labeller, value=value) for labeller, value in cast]
    facts = {"guess": answer.get("guess"), "time": answer["time"].timestamp()}
    return m.Answer.model_validate(answer | facts | {"votes": votes, "doubt": _or_null(doubt)})


def _agreement(comparison: Comparison) -> m.AttributeAgreement:
    whole = comparison.agreement()
    return m.AttributeAgreement(
        name=comparison.attribute,
        agreement=_or_null(whole.share),
        pictures=whole.pictures,
        alpha=_or_null(comparison.opinions.alpha),
        difference=_or_null(whole.difference),
        disputed=comparison.disputed,
    )


def _colleague(name: str, answers: int, compared: list[Comparison]) -> m.Colleague:
    agreements = {each.attribute: each.agreement(name) for each in compared}
    figures = {
        key: (each.share, each.pictures) for key, each in agreements.items() if each.pictures
    }
    return m.Colleague(name=name, answers=answers, agreement=figures)


def _or_null(number: float) -> float | None:
    return None if np.isnan(number) else number
