"""What the routes for drawing boxes take and return."""

from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

from attrilens.labelling.boxes.progress import Verdict
from attrilens.labelling.boxes.scene import MOST_OBJECTS, State
from attrilens.web.labelling_messages import Key, Reply, Revision, Signed
from attrilens.web.messages import Box, Message, Name


class BoxedObject(Message):
    box: Box = Field(description="xmin, ymin, xmax, ymax in the upright picture.")
    label: Name | None = Field(default=None, description="Its class.")
    id: int | None = Field(default=None, description="Keep it, and a moved box keeps its answers.")
    score: FiniteFloat | None = Field(default=None, description="Given while it is only proposed.")


Objects = Annotated[list[BoxedObject], Field(max_length=MOST_OBJECTS)]


class Scene(BaseModel):
    image: str = Field(description="Its name in the table.")
    picture: str = Field(description="Its id for /api/pictures.")
    size: tuple[int, int]
    objects: list[BoxedObject] = Field(description="The boxes to start from.")
    saved: list[BoxedObject] = Field(description="Those that the table has.")
    state: State
    proposed: bool = Field(description="Whether the objects are a model's, even if there are none.")
    random: bool
    undone: bool = Field(description="Whether the objects were saved and taken back.")
    revision: str


class NextScene(Reply):
    scene: Scene | None


class SceneWanted(Signed):
    image: Key | None = Field(default=None, description="Open this picture, and not the next.")


class SceneNamed(Signed):
    image: Key


class SceneAnswer(SceneNamed):
    objects: Objects = Field(description="All that the picture has. With none, it is empty.")
    saved: Objects = Field(default=[], description="As the scene said.")
    proposals: Objects | None = Field(default=None, description="The model's, if it had a say.")
    random: bool = Field(default=False, description="As the scene said.")
    revision: Revision = ""


class Click(Message):
    image: Key
    x: FiniteFloat
    y: FiniteFloat


class ListedPicture(BaseModel):
    image: str
    state: State
    objects: int


class BoxProgress(Reply):
    boxed: int
    empty: int
    unseen: int
    classes: list[str]
    objects: dict[str, int] = Field(description="How many each class has.")
    agreement: float | None = Field(
        description="The F1 of the later proposals against the answers."
    )
    verdict: Verdict
    advice: str
    has_finder: bool
    is_training: bool
