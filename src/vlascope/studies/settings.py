"""The kinds of value that several studies take in config."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from vlascope.policies.spec import PolicySpec

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]  # it becomes a folder
IMPORT_PATH = r"^[^\W\d][\w.]*:[^\W\d][\w.]*$"  # module:name
Episodes = Annotated[int, Field(ge=1)]  # per task
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Margin = Annotated[float, Field(gt=0, lt=1)]  # the smallest effect of interest
# A name alone, or a mapping with `name` and options.
NamedPolicy = Annotated[PolicySpec, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)]
