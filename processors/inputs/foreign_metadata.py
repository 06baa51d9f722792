"""Telling colourtag's keys in a fileset's metadata from those of the user and of other programs."""

import difflib
import re
from collections.abc import Collection, Mapping

from pydantic import JsonValue

CROSS_SECTION = "cross_section_pb"
COFFEA_CROSS_SECTION = "xsec"  # in pb, wherever Coffea's users write it
LIKE_A_CROSS_SECTION = re.compile(r"(xs|xsec|xsect|xsection|cross_?sec(tion)?)(_?in)?(_?[fpnm]b)?", re.IGNORECASE)


def split_metadata(
    metadata: Mapping[str, JsonValue], known: Collection[str]
) -> tuple[dict[str, JsonValue], dict[str, JsonValue]]:
    """colourtag's entries and the others. A misspelt key counts as ours, so that it is refused and not passed over.

    Args:
        metadata: A sample's metadata, as the user gave it.
        known: colourtag's keys.
    """
    ours: dict[str, JsonValue] = {}
    others: dict[str, JsonValue] = {}
    for key, value in metadata.items():
        if key == "generator" and not isinstance(value, Mapping):  # other programs give a generator's name here
            others[key] = value
        elif key in known or _is_misspelt(key, known):
            ours[key] = value
        else:
            others[key] = value

    if ours.get(CROSS_SECTION) is None:
        for key, value in others.items():
            # Samples of data often have a cross section of none, zero or -1.
            if LIKE_A_CROSS_SECTION.fullmatch(key) and value not in (None, 0, -1):
                ours[CROSS_SECTION if key == COFFEA_CROSS_SECTION else key] = value
    return ours, others


def _is_misspelt(key: str, known: Collection[str]) -> bool:
    """A longer word, as `variation` is beside `variant`, is another word."""
    nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75)
    return bool(nearest) and len(key) <= len(nearest[0]) + 1
