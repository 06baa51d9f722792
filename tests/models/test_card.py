"""Cards of earlier formats. tests/processors/storage/test_formats.py holds their scores to those of their releases."""

import json

import pytest
from support import DATA

from colourtag.models.card import read_card
from colourtag.models.tagger import SHIPPED, Tagger


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_cards_from_train_keep_their_mirroring_and_their_digest(release):
    folder = DATA / release / "models" / "reco" / "best"
    tagger = Tagger.load(folder)
    assert tagger.card.inputs == read_card(SHIPPED / "reco" / "best" / "card.json").inputs
    assert "mirrored_dy" in tagger.card.inputs["constituents"]

    record = json.loads((DATA / release / "run" / "run.json").read_text())
    assert tagger.digest == record["models"]["reco"]["best"]["sha256"]


@pytest.mark.parametrize("change", [{"training": {"notes": "mine"}}, {"files": ["mine.onnx"]}, {"format_version": 2}])
def test_other_cards_get_no_mirroring(tmp_path, change):
    from_train = DATA / "format_2" / "models" / "reco" / "best" / "card.json"
    content = json.loads(from_train.read_text()) | change
    (tmp_path / "card.json").write_text(json.dumps(content))

    card = read_card(tmp_path / "card.json")
    assert card.inputs == content["inputs"]
    assert card.usage() != read_card(from_train).usage()
