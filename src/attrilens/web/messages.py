"""What the API takes and returns. The OpenAPI page is made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Edge = Annotated[int, Field(ge=-(10**9), le=10**9)]
Box = tuple[Edge, Edge, Edge, Edge]
Name = Annotated[str, Field(max_length=1000)]
Names = Annotated[list[Name], Field(max_length=5000)]
MOST_LISTED = 1000


class Message(BaseModel):
    """A request's body. A misspelt field is refused, since ignoring it would change the answer."""

    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    detail: str


class Question(Message):
    picture: Name = Field(description="An id from /api/predict, /api/pictures or a search.")
    box: Box | None = Field(
        default=None, description="xmin, ymin, xmax, ymax in the upright picture."
    )
    has: Names = Field(
        default=[], description="Attributes to correct to yes, as name or name=value."
    )
    lacks: Names = Field(default=[], description="Attributes to correct to no.")
    against: Name | None = Field(
        default=None, description="A class to compare with, not the runner-up."
    )
    anyway: bool = Field(default=False, description="Whether to answer for an unfamiliar picture.")


class Description(Message):
    name: str = Field(default="", max_length=200)
    has: Names = Field(
        default=[], description="Attributes as name or name=value. The rest is unknown."
    )
    lacks: Names = []


class Chosen(Message):
    id: Name
    box: Box | None = None


class Named(Message):
    name: Name


class Renamed(Named):
    new_name: str = Field(max_length=200)


class Worded(Description):
    chosen: Annotated[list[Chosen], Field(max_length=200)] = Field(
        default=[], description="Pictures to add as examples."
    )
    words: Name = Field(default="", description="They pick examples, once /api/words is done.")
    without: Annotated[list[int], Field(max_length=MOST_LISTED)] = Field(
        default=[], description="The places of the examples that are struck out."
    )


class Draft(Worded):
    top: int = Field(default=24, ge=1, le=MOST_LISTED, description="How many matches to list.")


class Addition(Worded):
    replace: bool = Field(
        default=False, description="Whether to change an added class of this name."
    )


class Corrections(Message):
    corrections: dict[Name, Name] = Field(
        default={}, description="The right value by suspect id, beside the decisions that are kept."
    )
    form: Literal["table", "changes"] = Field(
        default="table", description="A corrected copy of the table, or a list of the changes."
    )


class Decided(Message):
    decisions: dict[Name, Name | None] = Field(
        description="The right value, by suspect id. Null takes a decision back."
    )


class BrowserDecisions(Message):
    decisions: dict[Name, Name] = Field(description="What version 0.1 kept in the browser.")


class AttributeInfo(BaseModel):
    name: str
    kind: str = Field(examples=["flag", "number", "choice", "grades", "tags"])
    values: list[str]
    columns: list[str] = Field(description="The names that queries and descriptions use.")


class ModelInfo(BaseModel):
    name: str
    labelling: bool = Field(description="Whether the app was started by attrilens label.")
    trained: bool = Field(description="False until labelling has answers enough for a model.")
    backbone: str | None = Field(description="Null if the model cannot read pictures.")
    finds: bool = Field(description="Whether the model finds objects.")
    attributes: list[AttributeInfo]
    classes: list[str]
    added: list[str] = Field(description="The classes that had no training rows.")
    examples: dict[str, int] = Field(description="How many examples each of those has.")
    guessed: list[str] = Field(description="The columns that rest on their words alone.")
    folder: str | None
    table: str | None
    max_upload_bytes: int


class TaskStatus(BaseModel):
    state: Literal["waiting", "running", "done", "failed"]
    stage: str = ""
    done: int = 0
    total: int = 0
    notes: list[str] = []
    error: str | None = None


class Status(BaseModel):
    scan: TaskStatus = Field(description="The embedding of the folder.")
    pictures: int = Field(description="How many of the folder's pictures are ready.")
    revision: str = Field(description="It changes whenever the model file does.")
    unsaved: str | None = Field(description="Why the model of a labelled table is not saved.")


class WordsStatus(BaseModel):
    look: TaskStatus = Field(description="The teacher's look at the folder; waiting until asked.")
    download_megabytes: int = Field(description="What asking would download.")


class Evidence(BaseModel):
    attribute: str
    probability: float
    present: bool
    corrected: bool
    contribution: float = Field(description="Log-odds for the class against the runner-up.")


class Answer(BaseModel):
    picture: str
    width: int
    height: int
    predicted: str | None
    runner_up: str | None
    classes: dict[str, float] = Field(description="Probabilities, the likeliest first.")
    margin: float = Field(description="The sum of the contributions and of other.")
    attributes: list[Evidence]
    other: float = Field(description="What does not pass through named attributes.")
    missing: list[str] = Field(description="Usual for the class, but absent here.")
    guessed: list[str] = Field(description="These rest on their words alone.")
    unexpected: list[str] = Field(description="Rare in the class, but present here.")
    unfamiliar: bool = Field(description="If so, it is unlike the training pictures: no class.")
    numbers: dict[str, list[float]] = Field(
        description="Each one's low end, estimate and high end."
    )
    reason: str | None = Field(description="Why it is unfamiliar, and what to do about it.")


class FoundObject(BaseModel):
    box: tuple[int, int, int, int] = Field(description="xmin, ymin, xmax, ymax.")
    name: str = Field(description="Its class.")
    score: float = Field(description="The confidence in this object with this class.")
    unfamiliar: bool | None = Field(default=None, description="If so, it gets no attributes.")
    attributes: dict[str, bool | float | str | list[str]] | None = Field(
        default=None, description="The answer for each, if it was asked for."
    )


class Counts(BaseModel):
    counts: dict[str, int] = Field(description="How many objects each class has.")


class Scene(Counts):
    picture: str
    width: int
    height: int
    objects: list[FoundObject] = Field(description="The surest first.")


class Hit(BaseModel):
    id: str
    name: str
    box: tuple[int, int, int, int] | None = None
    score: float | None = Field(default=None, description="The probability that it fits.")
    fits: bool | None = Field(default=None, description="Whether its tags and class fit the query.")
    status: str | None = Field(default=None, description="In a search: ok, or unfamiliar.")
    rival: str | None = Field(
        default=None, description="In a preview, its class without the new one."
    )
    oddness: float | None = Field(default=None, description="Over 1 is unfamiliar.")


class Example(Hit):
    place: int


class Hits(BaseModel):
    hits: list[Hit]
    among: int = Field(description="How many pictures, or objects in them, were looked at.")
    fit: int | None = Field(default=None, description="How many fit the query.")


class Preview(Hits):
    examples: list[Example] = Field(description="What the words pick; model-labelled.")
    wins: int = Field(description="How many of them would get the class.")
    takes_from: dict[str, int] = Field(description="Those, counted by the class they have now.")
    lookalikes: list[str] = Field(description="Classes that fit the description too.")
    notes: list[str]


class Applied(BaseModel):
    cells: int


class Saved(BaseModel):
    name: str
    notes: list[str]


class Suspect(BaseModel):
    id: str
    picture: str | None = Field(description="Null if the file is outside the folder.")
    name: str
    box: tuple[int, int, int, int] | None
    line: int
    attribute: str
    label: str
    suggestion: str
    probability: float | None = Field(description="That the label is right; null if not in doubt.")
    decision: str | None = Field(description="The value that the user has settled on.")


class Suspects(BaseModel):
    audit: TaskStatus
    suspects: list[Suspect] = Field(description="Empty until the audit is done.")
    values: dict[str, list[str]] = Field(description="What each attribute can be changed to.")
