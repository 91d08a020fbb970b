"""How a labelling route gets the table that is being labelled."""

from typing import Annotated

from fastapi import Depends

from attrilens.web.api import Space
from attrilens.web.teaching import Teaching


async def teaching_of(space: Space) -> Teaching:
    assert space.teaching is not None
    return space.teaching


Desk = Annotated[Teaching, Depends(teaching_of)]
