"""Calling a user's function, and checking what it gives. An error names the part, the file and line, and the cause."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import awkward as ak
import numpy as np

from colourtag.analysis.definition import Part
from colourtag.common.errors import ColourtagError
from colourtag.common.validation import nearest_name

MISSING_FIELD = re.compile(r"""no field (?:named )?['"](.+?)['"]""")
TOO_FEW = "Put a Cut before it that asks for enough of them, or give those events a value with ak.fill_none"


class MissingFieldError(ColourtagError):
    """A function reads a field that its array does not have."""


def _place_of(error: Exception, part: Part, role: str) -> tuple[str, int]:
    """The line of the user's file at which a function failed."""
    file, first_line = part.functions_at[role]
    _, *frames = traceback.extract_tb(error.__traceback__)  # the first is our call
    in_own_file = [frame for frame in frames if frame.filename == file]
    # On a worker the frames have lost their files, and only the first is sure to be the function's own.
    is_plain_function = hasattr(part.functions()[role], "__code__")
    own_frames = in_own_file or (frames[:1] if is_plain_function else [])
    return file, (own_frames[-1].lineno or first_line) if own_frames else first_line


def fault(part: Part, role: str, cause: str) -> ColourtagError:
    """An error in what the function `role` of a part gives. The role is its argument's name, such as "up"."""
    prefix = "" if role == "function" else f"`{role}`: "
    return part.error(prefix + cause, part.functions_at[role])


def call(part: Part, role: str, argument: Any) -> Any:
    """Call the function `role` of a part."""
    if isinstance(argument, ak.Array):
        argument = ak.Array(argument)  # a field that one function sets must not reach the next
    try:
        with np.errstate(all="ignore"):  # a value that is not finite matters only if it is returned
            return part.functions()[role](argument)
    except (ColourtagError, MemoryError):
        raise
    except Exception as error:
        place = _place_of(error, part, role)
        if missing := MISSING_FIELD.search(str(error)):
            raise MissingFieldError(str(part.error(_no_such_field(missing[1], argument), place))) from None
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        if isinstance(error, IndexError) and "cannot slice" in cause:
            cause = f"it asks for a jet or another object that some events do not have. {TOO_FEW}"
        raise part.error(cause, place) from error


@contextmanager
def in_progress(part: Part, being_computed: list[Any]) -> Iterator[None]:
    """Note that a part is being computed, and refuse one that needs its own result."""
    if any(part is other for other in being_computed):
        raise part.error("it needs its own values, directly or through another part")
    being_computed.append(part)
    try:
        yield
    finally:
        being_computed.pop()


def _field_names(form: ak.forms.Form) -> Iterator[str]:
    for column in form.columns():
        yield from column.split(".")


def _no_such_field(name: str, array: Any) -> str:
    fields = list(dict.fromkeys(_field_names(array.layout.form))) if isinstance(array, ak.Array) else []
    cause = f"there is no field '{name}'"
    if name in fields:
        paths = [column for column in array.layout.form.columns() if column.endswith(f".{name}")]
        return f"{cause} here; there is {' and '.join(paths[:3])}" if paths else f"{cause} here"
    if nearest := nearest_name(name, fields):
        cause += f"; did you mean '{nearest}'?"
    elif isinstance(array, ak.Array):
        cause += f"; known are {', '.join(array.fields[:12])} and those that docs/outputs.md lists."
    if name[0].isupper():
        cause += " To read a leaf of Delphes, name it among the analysis's `leaves`."
    return cause


def describe(result: Any) -> str:
    """What a function gave, in a few words."""
    if isinstance(result, ak.Array):
        return f"an array of type {str(result.type):.80}"
    if isinstance(result, np.ndarray):
        return f"an array of shape {result.shape}"
    return f"{result!r:.60}"


def one_each(part: Part, role: str, result: Any, count: int, noun: str) -> np.ndarray:
    """A `result` as one finite number, or truth value, for each of `count` events or jets. The `noun` says which."""
    if type(result) in (int, float, bool):  # numpy's scalars usually come from a forgotten axis
        result = np.full(count, result)
    if isinstance(result, list | tuple):
        result = ak.Array(list(result))
    if not isinstance(result, ak.Array | np.ndarray) or result.ndim != 1 or len(result) != count:
        hint = (
            ". Does a call lack `axis=1`?" if isinstance(result, np.generic) or getattr(result, "ndim", 0) > 1 else ""
        )
        raise fault(part, role, f"it must give one value for each of the {count} {noun}s, not {describe(result)}{hint}")

    values = result
    if isinstance(result, ak.Array):
        values = np.empty(count, object) if result.fields else result.to_numpy()
    if np.ma.is_masked(values):
        missing = np.ma.count_masked(values)
        raise fault(
            part, role, f"it gives None for {missing} of {count} {noun}s, which have too few objects. {TOO_FEW}"
        )
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise fault(part, role, f"it must give numbers, or true and false, not {describe(result)}")
    if not np.isfinite(values).all():
        infinite = np.sum(~np.isfinite(values))
        raise fault(part, role, f"it must give one finite number for each {noun}, but {infinite} of {count} are not")
    return values


def numbers(part: Part, role: str, array: ak.Array, noun: str = "event") -> np.ndarray:
    """What the function `role` of a part gives for the events or jets of an `array`."""
    return one_each(part, role, call(part, role, array), len(array), noun)


def truth_values(part: Part, role: str, events: ak.Array) -> np.ndarray:
    """As `numbers`, for a function that must give true or false."""
    values = numbers(part, role, events)
    if values.dtype != bool:
        raise fault(
            part, role, f"it must give true or false, not numbers of type {values.dtype}. Compare them to a cut"
        )
    return values


def shares(part: Part, role: str, events: ak.Array) -> np.ndarray:
    """As `numbers`, for a function that must give true or false, or a share between 0 and 1."""
    values = numbers(part, role, events).astype(np.float64)
    rounding = 1e-6
    if np.any((values < -rounding) | (values > 1 + rounding)):
        span = f"{values.min():g} to {values.max():g}"
        raise fault(part, role, f"it must give true or false, or a share between 0 and 1, not numbers from {span}")
    return values.clip(0, 1)
