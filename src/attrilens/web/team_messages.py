"""What the routes for a team, and for looking over answers, take and return."""

from typing import Literal

from pydantic import BaseModel, Field

from attrilens.dataset.kinds import KindName
from attrilens.labelling.answer_list import Source
from attrilens.labelling.dealing import MAX_PAGE
from attrilens.web.labelling_messages import Key, Reply, Revision, Signed, Tile, Value
from attrilens.web.messages import Box, Message, Name

MOST_SHOWN = 5000


class PageInHand(Signed):
    attribute: Name | None = Field(default=None, description="Null gives the page back.")
    keys: list[Key] = Field(default=[], max_length=MAX_PAGE)
    revision: Revision = ""


class AnswersWanted(Message):
    attribute: Name
    value: Value = Field(default=None, description='Left out, any; null is "cannot tell".')
    labeller: Name | None = None
    source: Source = "person"
    disputed: bool = Field(default=False, description="Only those that people disagree on.")
    order: Literal["doubt", "newest", "oldest"] = "doubt"
    top: int = Field(default=96, ge=1, le=MAX_PAGE)
    without: list[Key] = Field(default=[], max_length=MOST_SHOWN, description="Shown already.")


class Corrections(Signed):
    attribute: Name
    values: dict[Key, Value] = Field(max_length=MOST_SHOWN)
    revision: Revision = ""


class Place(Message):
    id: Name
    box: Box | None = None


class Searched(Message):
    query: Name
    pictures: list[Place] = Field(max_length=MOST_SHOWN)


class Vote(BaseModel):
    labeller: str
    value: Value


class Answer(Tile):
    value: Value
    labeller: str
    source: Literal["person", "model"]
    time: float = Field(description="Seconds since 1970.")
    doubt: float | None = Field(description="From 0 to 1, by a model that has not seen the answer.")
    votes: list[Vote] = Field(description="Everybody's, if they disagree.")


class Answers(Reply):
    attribute: str
    kind: KindName
    values: list[str]
    revision: str
    answers: list[Answer]
    more: int = Field(description="How many others fit.")


class AttributeAgreement(BaseModel):
    name: str
    agreement: float | None = Field(description="The share of equal answers by two people.")
    pictures: int = Field(description="How many that rests on.")
    alpha: float | None = Field(description="Krippendorff's.")
    difference: float | None = Field(description="For a number, the mean one between two people.")
    disputed: int


class Colleague(BaseModel):
    name: str
    answers: int
    agreement: dict[str, tuple[float, int]] = Field(
        description="By attribute: the share of answers equal to others', and on how many pictures."
    )


class Team(BaseModel):
    labeller: str = Field(description="The name that this request's answers would have.")
    shared: bool = Field(description="Whether other machines can reach the app.")
    undone: int = Field(description="How many pages this labeller can redo.")
    attributes: list[AttributeAgreement]
    labellers: list[Colleague]


class Said(Vote):
    attribute: str


class PeopleSaid(BaseModel):
    answers: list[list[Said]] = Field(description="For each picture. The rest is the model's.")
    attributes: list[str] = Field(description="Those that the query names.")
