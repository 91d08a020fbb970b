"""What the routes of a labelling's progress take and return."""

from typing import Literal

from pydantic import BaseModel, Field

from attrilens.dataset.kinds import KindName
from attrilens.web.labelling_messages import Reply


class AttributeProgress(BaseModel):
    name: str
    kind: KindName
    values: list[str]
    new_values: list[str] = Field(description="Typed in the table, and unknown until added.")
    deleted_values: list[str] = Field(description="They can be restored with their answers.")
    answers: int
    random: int = Field(description="How many of the answers the accuracy rests on.")
    rarest: int = Field(description="How many have the rarest value.")
    accuracy: float | None
    low: float | None
    high: float | None
    commonest: float | None = Field(description="The accuracy of always saying the usual answer.")
    error: float | None = Field(description="A number's mean error, in place of an accuracy.")
    usual_error: float | None = Field(description="That of always saying the median.")
    verdict: Literal["done", "more", "not learnable"]
    pages: int = Field(description="About how many more are worth answering.")
    curve: list[tuple[int, float]] = Field(description="The accuracy after so many answers.")


class LabellingProgress(Reply):
    attributes: list[AttributeProgress]
    undone: int = Field(description="How many pages can be redone.")
    unsaved: str | None = Field(description="Why the model could not be saved.")
