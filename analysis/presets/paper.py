"""The analysis of Cavallini et al., Eur. Phys. J. C 82 (2022) 493, arXiv:2112.09650."""

import colourtag as ct

analysis = ct.Analysis(
    base="default",
    settings={
        "labelling": {"method": "partons"},
        "leptons": {"remove": False},
        "pileup": {"subtract": False},
    },
)
