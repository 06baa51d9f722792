"""The arrays that ONNX files are fed, built from a jet table. Training uses the same ones.

Cards name these features, so a feature's meaning is fixed once a release has it: add new ones instead.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import kernel, owners, sums
from colourtag.analysis.kinematics import wrap
from colourtag.analysis.observables import observables
from colourtag.analysis.settings import Level, Settings
from colourtag.models.tables import ragged

Inputs = Mapping[str, Sequence[str]]  # for each input of an ONNX file, its features in order

# Inputs with a row for each constituent or splitting, or with a shape of their own. Any other has a row for each jet.
# Beside each, the settings that define it.
STRUCTURED: dict[str, tuple[str, ...]] = {
    "lund_image": ("lund.",),
    "constituents": ("subjets.",),
    **dict.fromkeys(("constituent_jet", "splittings", "splitting_jet", "splitting_neighbours"), ()),
}
# Features of a jet that are not columns of its table.
DERIVED = ("is_reco", "frame_jet_y", "frame_dy", "frame_dphi", "delta_r_ab", "charge_gap")
CORE = 0.01  # distances are softened on about the scale of a calorimeter cell
CONES = np.array([0.05, 0.15])


def defining_settings(inputs: Inputs, level: Level, settings: Settings) -> dict[str, Any]:
    """The settings that give these inputs their meaning, as opposed to those that only choose events."""
    prefixes = [f"{level}.", "jet.radius"]
    for name, features in inputs.items():
        prefixes += STRUCTURED.get(name, ())
        for feature in () if name in STRUCTURED else features:
            if feature in observables():
                prefixes += observables()[feature].defined_by
            elif feature != "is_reco":  # derived features, scores and users' observables may rest on the subjets
                prefixes.append("subjets.")
    return settings.flat(*prefixes)


@kernel
def _surroundings(offsets: np.ndarray, z: np.ndarray, y: np.ndarray, phi: np.ndarray, cones: np.ndarray) -> np.ndarray:
    """For each constituent: ΔR² to the nearest harder one, and the pT share of the others within each cone."""
    out = np.zeros((1 + len(cones), len(z)))
    for jet in range(len(offsets) - 1):
        for i in range(offsets[jet], offsets[jet + 1]):
            out[0, i] = 1.0
            for j in range(offsets[jet], i):
                distance = (y[i] - y[j]) ** 2 + (phi[i] - phi[j]) ** 2
                out[0, i] = min(out[0, i], distance)
                for cone in range(len(cones)):
                    closeness = max(1 - distance / cones[cone] ** 2, 0.0)
                    out[1 + cone, i] += z[j] * closeness
                    out[1 + cone, j] += z[i] * closeness
    return out


class JetInputs:
    """The inputs of the jets in one table. What several taggers share is computed once."""

    def __init__(self, table: pa.Table, level: Level, lund_bins: int) -> None:
        self.table, self.level, self.lund_bins = table, level, lund_bins
        self.scores: dict[str, np.ndarray] = {}

    def feed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        return {name: self._input(name, features) for name, features in inputs.items()}

    def _input(self, name: str, features: Sequence[str]) -> np.ndarray:
        match name:
            case "lund_image":
                offsets, pixels = ragged(self.table, "lund_pixels")
                image = np.zeros((len(self.table), self.lund_bins**2), np.float32)
                image[owners(offsets), pixels] = 1
                return image.reshape(-1, self.lund_bins, self.lund_bins, 1)
            case "constituents":
                return _matrix(self._constituents[feature] for feature in features)
            case "splittings":
                return _matrix(ragged(self.table, f"splitting_{feature}").values for feature in features)
            case "constituent_jet":
                return owners(ragged(self.table, "constituent_pt").offsets).astype(np.int32)
            case "splitting_jet":
                return owners(ragged(self.table, "splitting_parent").offsets).astype(np.int32)
            case "splitting_neighbours":
                return self._neighbours
        return _matrix(self.column(feature) for feature in features)

    def column(self, name: str) -> np.ndarray:
        if name == "is_reco":
            return np.full(len(self.table), self.level == "reco")
        if name in DERIVED:
            return self._frame[name]
        return self.scores[name] if name in self.scores else self.table[name].to_numpy()

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """For each splitting, the steps in rows to its parent and its two children; 0 where there is none."""
        offsets, parent = ragged(self.table, "splitting_parent")
        child = np.flatnonzero(parent >= 0)
        above = parent[child] + offsets[owners(offsets)][child]
        steps = np.zeros((len(parent), 3), np.int32)
        steps[child, 0] = above - child
        steps[above, 1 + (child - above > 1)] = child - above  # the first child directly follows its parent
        return steps

    @cached_property
    def _frame(self) -> dict[str, np.ndarray]:
        """Collisions look alike when mirrored in y, in φ or in charge. Mirror each jet so that b lies at larger y
        and φ than a, and has the lower charge."""
        dy, dphi = self.column("dy_b") - self.column("dy_a"), wrap(self.column("dphi_b") - self.column("dphi_a"))
        flip_y, flip_phi = np.where(dy < 0, -1.0, 1.0), np.where(dphi < 0, -1.0, 1.0)
        offsets, pt = ragged(self.table, "constituent_pt")
        jet, charge = owners(offsets), ragged(self.table, "constituent_charge").values
        y, phi = ragged(self.table, "constituent_dy").values, ragged(self.table, "constituent_dphi").values
        frame = {"flip_y": flip_y, "flip_phi": flip_phi, "frame_dy": np.abs(dy), "frame_dphi": np.abs(dphi)}
        gap = np.zeros(len(self.table))
        for name, sign in (("a", 1), ("b", -1)):
            r2 = frame[f"r2_{name}"] = (y - self.column(f"dy_{name}")[jet]) ** 2 + (
                phi - self.column(f"dphi_{name}")[jet]
            ) ** 2
            gap += sign * sums(offsets, charge * np.sqrt(pt) * (r2 < 0.2**2)) / np.sqrt(self.column(f"pt_{name}"))
        frame |= {"frame_jet_y": flip_y * self.column("jet_y"), "delta_r_ab": np.hypot(dy, dphi)}
        return frame | {"charge_gap": np.abs(gap), "flip_charge": np.sign(gap)}

    @cached_property
    def _constituents(self) -> dict[str, np.ndarray]:
        offsets, pt = ragged(self.table, "constituent_pt")
        jet, frame = owners(offsets), self._frame

        def of_jet(values: np.ndarray) -> np.ndarray:
            return values.astype(np.float32)[jet]

        y = ragged(self.table, "constituent_dy").values * of_jet(frame["flip_y"])
        phi = ragged(self.table, "constituent_dphi").values * of_jet(frame["flip_phi"])
        charge = ragged(self.table, "constituent_charge").values
        z, span = pt / of_jet(self.column("jet_pt")), of_jet(frame["delta_r_ab"])
        from_a_y = y - of_jet(self.column("dy_a") * frame["flip_y"])
        from_a_phi = phi - of_jet(self.column("dphi_a") * frame["flip_phi"])
        n_y, n_phi = of_jet(frame["frame_dy"]) / span, of_jet(frame["frame_dphi"]) / span
        along, across = from_a_y * n_y + from_a_phi * n_phi - span / 2, from_a_phi * n_y - from_a_y * n_phi
        r2_a, r2_b = (frame[name].astype(np.float32) + CORE**2 for name in ("r2_a", "r2_b"))
        nearest, narrow, wide = _surroundings(offsets, z, y, phi, CONES).astype(np.float32)
        return {
            "ln_pt": np.log(pt),
            "sqrt_z": np.sqrt(z),
            "dy": y,
            "dphi": phi,
            "r": np.sqrt(y * y + phi * phi),
            "along": np.arcsinh(along / span),
            "across": np.arcsinh(np.abs(across) / span),
            "ln_r_a": np.log(r2_a) / 2,
            "ln_r_b": np.log(r2_b) / 2,
            "ln_ring": np.log((r2_a + r2_b) / span**2),
            "ln_nearest": np.log(nearest + CORE**2) / 2,
            "ln_narrow_cone": np.log(narrow + 1e-3),
            "ln_wide_cone": np.log(wide + 1e-3),
            "charged": np.abs(charge),
            "charge": charge * of_jet(frame["flip_charge"]),
        }


def _matrix(columns: Iterable[np.ndarray]) -> np.ndarray:
    return np.stack(list(columns), axis=1, dtype=np.float32)
