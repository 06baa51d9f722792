"""Features of a jet and of its constituents in the frame of its two subjets, a and b.

Collisions look alike when mirrored in y, in φ or in charge, and a network learns faster if it sees only one of the
mirror images. So each jet is mirrored such that b lies at larger y and φ than a, and has the lower charge.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa

from colourtag.analysis.arrays import kernel, owners, sums
from colourtag.analysis.kinematics import wrap
from colourtag.models.tables import ragged

JET_FEATURES = ("frame_jet_y", "frame_dy", "frame_dphi", "delta_r_ab", "charge_gap")
CONSTITUENT_FEATURES = (
    *("ln_pt", "sqrt_z", "r", "charged", "mirrored_dy", "mirrored_dphi", "mirrored_charge"),
    *("along", "across", "ln_r_a", "ln_r_b", "ln_ring", "ln_nearest", "ln_narrow_cone", "ln_wide_cone"),
)
CORE = 0.01  # distances are softened on about the scale of a calorimeter cell
CONE_RADII = np.array([0.05, 0.15])
SMALLEST_CONE_SHARE = 1e-3  # keeps the logarithm of an empty cone finite
SUBJET_CHARGE_RADIUS = 0.2


@kernel
def _surroundings(offsets: np.ndarray, z: np.ndarray, y: np.ndarray, phi: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """For each constituent: ΔR² to the nearest harder one, and the pT share of the others within each cone."""
    result = np.zeros((1 + len(radii), len(z)))
    for jet in range(len(offsets) - 1):
        for i in range(offsets[jet], offsets[jet + 1]):
            result[0, i] = 1.0
            for j in range(offsets[jet], i):
                delta_r2 = (y[i] - y[j]) ** 2 + (phi[i] - phi[j]) ** 2
                result[0, i] = min(result[0, i], delta_r2)
                for cone in range(len(radii)):
                    closeness = max(1 - delta_r2 / radii[cone] ** 2, 0.0)
                    result[1 + cone, i] += z[j] * closeness
                    result[1 + cone, j] += z[i] * closeness
    return result


class SubjetFrame:
    """The frames of the jets in one jet table."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.offsets, self.pt = ragged(table, "constituent_pt")
        self.dy = ragged(table, "constituent_dy").values
        self.dphi = ragged(table, "constituent_dphi").values
        self.charge = ragged(table, "constituent_charge").values
        self.jet_of_constituent = owners(self.offsets)

        # From subjet a to subjet b.
        self.dy_ab = self._column("dy_b") - self._column("dy_a")
        self.dphi_ab = wrap(self._column("dphi_b") - self._column("dphi_a"))
        self.y_sign = np.where(self.dy_ab < 0, -1.0, 1.0)
        self.phi_sign = np.where(self.dphi_ab < 0, -1.0, 1.0)

        self.delta_r2_to_a = self._delta_r2_to("a")
        self.delta_r2_to_b = self._delta_r2_to("b")
        charge_a = self._subjet_charge("a", self.delta_r2_to_a)
        charge_b = self._subjet_charge("b", self.delta_r2_to_b)
        self.charge_difference = charge_a - charge_b

    @cached_property
    def jet_features(self) -> dict[str, np.ndarray]:
        """Each of JET_FEATURES, with a value for each jet."""
        return {
            "frame_jet_y": self.y_sign * self._column("jet_y"),
            "frame_dy": np.abs(self.dy_ab),
            "frame_dphi": np.abs(self.dphi_ab),
            "delta_r_ab": np.hypot(self.dy_ab, self.dphi_ab),
            "charge_gap": np.abs(self.charge_difference),
        }

    @cached_property
    def constituent_features(self) -> dict[str, np.ndarray]:
        """Each of CONSTITUENT_FEATURES, with a value for each constituent."""
        z = self.pt / self._for_constituents(self._column("jet_pt"))
        mirrored_dy = self.dy * self._for_constituents(self.y_sign)
        mirrored_dphi = self.dphi * self._for_constituents(self.phi_sign)
        mirrored_charge = self.charge * self._for_constituents(np.sign(self.charge_difference))

        # Coordinates along and across the line from a to b, measured from its middle.
        delta_r_ab = self._for_constituents(self.jet_features["delta_r_ab"])
        direction_y = self._for_constituents(self.jet_features["frame_dy"]) / delta_r_ab
        direction_phi = self._for_constituents(self.jet_features["frame_dphi"]) / delta_r_ab
        y_from_a = mirrored_dy - self._for_constituents(self._column("dy_a") * self.y_sign)
        phi_from_a = mirrored_dphi - self._for_constituents(self._column("dphi_a") * self.phi_sign)
        along = y_from_a * direction_y + phi_from_a * direction_phi - delta_r_ab / 2
        across = phi_from_a * direction_y - y_from_a * direction_phi

        softened_r2_a = self.delta_r2_to_a.astype(np.float32) + CORE**2
        softened_r2_b = self.delta_r2_to_b.astype(np.float32) + CORE**2
        surroundings = _surroundings(self.offsets, z, mirrored_dy, mirrored_dphi, CONE_RADII)
        nearest_r2, narrow_share, wide_share = surroundings.astype(np.float32)
        return {
            "ln_pt": np.log(self.pt),
            "sqrt_z": np.sqrt(z),
            "r": np.sqrt(self.dy * self.dy + self.dphi * self.dphi),
            "charged": np.abs(self.charge),
            "mirrored_dy": mirrored_dy,
            "mirrored_dphi": mirrored_dphi,
            "mirrored_charge": mirrored_charge,
            "along": np.arcsinh(along / delta_r_ab),
            "across": np.arcsinh(np.abs(across) / delta_r_ab),
            "ln_r_a": np.log(softened_r2_a) / 2,
            "ln_r_b": np.log(softened_r2_b) / 2,
            "ln_ring": np.log((softened_r2_a + softened_r2_b) / delta_r_ab**2),
            "ln_nearest": np.log(nearest_r2 + CORE**2) / 2,
            "ln_narrow_cone": np.log(narrow_share + SMALLEST_CONE_SHARE),
            "ln_wide_cone": np.log(wide_share + SMALLEST_CONE_SHARE),
        }

    def _column(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy()

    def _for_constituents(self, jet_values: np.ndarray) -> np.ndarray:
        return jet_values.astype(np.float32)[self.jet_of_constituent]

    def _delta_r2_to(self, subjet: str) -> np.ndarray:
        dy = self.dy - self._column(f"dy_{subjet}")[self.jet_of_constituent]
        dphi = self.dphi - self._column(f"dphi_{subjet}")[self.jet_of_constituent]
        return dy**2 + dphi**2

    def _subjet_charge(self, subjet: str, delta_r2: np.ndarray) -> np.ndarray:
        """The jet charge with κ = 1/2: Σ q √pT over the nearby constituents, divided by the subjet's √pT."""
        is_near = delta_r2 < SUBJET_CHARGE_RADIUS**2
        weighted_charges = self.charge * np.sqrt(self.pt) * is_near
        return sums(self.offsets, weighted_charges) / np.sqrt(self._column(f"pt_{subjet}"))
