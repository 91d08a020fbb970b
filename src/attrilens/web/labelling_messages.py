"""What the labelling routes take and return."""

from typing import Annotated

from pydantic import BaseModel, Field, StrictBool, StrictFloat

from attrilens.dataset.kinds import KindName
from attrilens.io.tables.sampling import PAGE
from attrilens.labelling.dealing import MAX_PAGE
from attrilens.labelling.labellers import LONGEST_NAME, Who
from attrilens.web.messages import Message, Name, Names

Key = Annotated[str, Field(max_length=10_000, description="It names a row, wherever that moves.")]
Value = StrictBool | StrictFloat | Name | Names | None
Revision = Annotated[
    str, Field(max_length=64, description="As the page said. It finds names that changed since.")
]


class Signed(Message):
    labeller: str = Field(
        default="", max_length=LONGEST_NAME, description="By default, the app's --labeller."
    )
    session: str = Field(
        default="", max_length=64, description="Any text of one tab's own. It gets its own pages."
    )

    @property
    def who(self) -> Who:
        return {"labeller": self.labeller, "session": self.session}


class PageWanted(Signed):
    attribute: Name | None = Field(default=None, description="Stay on this attribute.")
    query: Name | None = Field(default=None, description="Take the pictures from this search.")
    random: bool = Field(default=False, description="Draw them at random. It needs an attribute.")
    size: int = Field(default=PAGE, ge=1, le=MAX_PAGE)


class PageAnswers(Signed):
    attribute: Name
    values: dict[Key, Value] = Field(
        max_length=MAX_PAGE, description='The answer for each key; null is "cannot tell".'
    )
    random: bool = Field(default=False, description="As the page said.")
    overwrite: bool = Field(default=False, description="Whether to replace earlier answers.")
    chosen: bool = Field(default=False, description="As the page said.")
    guesses: dict[Key, Value] = Field(
        default={}, max_length=MAX_PAGE, description="The guesses that were shown."
    )
    undone: bool = Field(default=False, description="As the page said.")
    corrects: bool = Field(default=False, description="As the page said.")
    revision: Revision = ""


class Undoing(Signed):
    id: Name | None = Field(default=None, description="Of the answers; by default the last page.")


class EarlierNames(Message):
    attribute: Name
    revision: Revision


class NewAttribute(Message):
    name: Name
    kind: KindName = "flag"
    values: Names = Field(default=[], description="An attribute that is there gains them.")


class Renaming(Message):
    attribute: Name
    value: Name | None = Field(default=None, description="Rename this value, not the attribute.")
    name: Name = Field(description="If it is in use, the two are merged.")


class NamedValue(Message):
    attribute: Name
    value: Name


class Dropping(Message):
    attribute: Name


class Reply(BaseModel):
    notes: list[str]


class Tile(BaseModel):
    key: str
    id: str | None = Field(description="For /api/pictures/{id}.")
    name: str
    box: tuple[int, int, int, int] | None
    guess: Value
    likeliest: list[str] = Field(default=[], description="Its likeliest values, in order.")


class Page(BaseModel):
    attribute: str
    kind: KindName
    values: list[str]
    random: bool = Field(description="Drawn at random, to measure the model. It has no guesses.")
    chosen: bool = Field(description="Its pictures are a search's, and not the model's choice.")
    undone: bool = Field(description="It was taken back, and has its answers as the guesses.")
    corrects: bool = Field(description="Those answers had corrected others.")
    revision: str
    pictures: list[Tile]


class CurrentNames(BaseModel):
    attribute: str
    kind: KindName
    values: list[str]
    renamed: dict[str, str] = Field(description="Each earlier value, with its present name.")
    revision: str


class NextPage(Reply):
    page: Page | None
    waiting: bool = Field(default=False, description="There is none yet; pictures are being read.")


class Written(Reply):
    id: str | None = Field(description="For undoing. Null if nothing changed.")


class Redone(Reply):
    attribute: str | None = Field(description="Null if there was no page to redo.")
    keys: list[str]


class Filled(Reply):
    cells: int


class RowAnswers(BaseModel):
    values: dict[str, Value] = Field(description="By attribute. One with no answer is left out.")
