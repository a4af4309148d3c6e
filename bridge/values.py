"""Values that users give in more than one place, each with its rule."""

from typing import Annotated

from msgspec import Meta

E164 = r"^\+[0-9]{3,15}\Z"
PhoneNumber = Annotated[str, Meta(pattern=E164)]
COLDEST, HOTTEST = 0.5, 3
Temperature = Annotated[float, Meta(ge=COLDEST, le=HOTTEST)]
