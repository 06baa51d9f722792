"""Tagging studies on any process.

The hardest large jet needs two subjets with B hadrons. Isolated leptons are taken out, and pile-up is subtracted.
These are the defaults of the settings, so this analysis has nothing to add.
"""

import colourtag as ct

analysis = ct.Analysis(base=None)
