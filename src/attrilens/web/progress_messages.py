"""What the routes of a labelling's progress take and return."""

from pydantic import BaseModel, Field

from attrilens.dataset.kinds import KindName
from attrilens.labelling.status import Verdict
from attrilens.web.labelling_messages import Reply
from attrilens.web.messages import Message


class Goal(Message):
    sure: float | None = Field(description="Such as 0.95. Null takes the goal away.")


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
    saved: bool = Field(description="Whether the figures are those of the saved model.")
    rare: str | None = Field(description="The rare answer that the model does worst on.")
    examples: int | None = Field(description="How many pictures have been given that answer.")
    recall: float | None
    precision: float | None
    answered: float | None = Field(description="The share of pictures that it is `sure` of.")
    words_alone: float | None = Field(description="The accuracy of words, without any answer.")
    words_gain: float | None = Field(description="What words add to the answers' accuracy.")
    verdict: Verdict
    advice: str = Field(description="What is wrong, if anything is, and what to do.")
    pages: int = Field(description="About how many more are worth answering.")
    draws: int = Field(description="How many more random answers the goal needs.")
    curve: list[tuple[int, float]] = Field(description="The accuracy after so many answers.")


class LabellingProgress(Reply):
    attributes: list[AttributeProgress]
    sure: float | None = Field(description="The accuracy that the user needs.")
    words: int = Field(description="How many pictures the teacher of words has seen so far.")
    training: bool = Field(description="Whether a newer model will soon change the figures.")
    unsaved: str | None = Field(description="Why the model could not be saved.")
