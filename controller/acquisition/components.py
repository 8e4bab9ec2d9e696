"""The parts of a result that say what was found of each component, and what was assumed."""

from typing import Any

import numpy as np

from controller.estimators import Amount, Estimate, Stray, Verdict
from controller.results import result
from firmware_bridge.rig import Rig
from sim.model import shift_at
from sim.sample import Sample


def findings(rig: Rig, sample: Sample, matrix: str, estimate: Estimate, verdict: Verdict) -> dict[str, Any]:
    errors = np.sqrt(np.abs(estimate.covariance.diagonal()))
    components = [_component(amount, float(error)) for amount, error in zip(estimate.amounts, errors, strict=True)]
    correlations = estimate.covariance / np.outer(errors, errors).clip(min=1e-300)

    def placed(stray: Stray) -> result.Stray:
        low, high = sorted(shift_at(rig, sample, np.array(stray.precession_hz)).round(3).tolist())
        return result.Stray(ppm=(low, high), atoms_mM=stray.atoms_mM, moves_mM=stray.moves_mM)

    masses = [part.element_g_per_mol for part in sample.parts for _ in part.regions or (part,)]
    return {
        "concentration_mM": estimate.concentration_mM,
        "std_error_mM": estimate.std_error_mM,
        "atoms_mM": estimate.atoms_mM,
        "atoms_std_error_mM": estimate.atoms_std_error_mM,
        "element_mg_per_l": float(np.dot([component.atoms_mM for component in components], masses)),
        "components": components,
        "correlations": correlations.clip(-1, 1).round(4).tolist(),
        "tolerance": estimate.tolerance,
        "unassigned": list(map(placed, verdict.unassigned)),
        "not_excluded": list(map(placed, verdict.not_excluded)),
        "assumed": _assumed(sample, matrix, estimate.tolerance),
    } | components[0].model_dump(include={"fitted", "fitted_std_error", "prior_only"})


def _component(amount: Amount, std_error_mM: float) -> result.Component:
    return result.Component(
        name=amount.name,
        concentration_mM=amount.concentration_mM,
        std_error_mM=std_error_mM,
        atoms_mM=amount.concentration_mM * amount.atoms,
        fitted={name: fitted.value for name, fitted in amount.fitted.items()},
        fitted_std_error={name: fitted.std_error for name, fitted in amount.fitted.items()},
        prior_only=[name for name, fitted in amount.fitted.items() if fitted.prior_only],
    )


def _assumed(sample: Sample, matrix: str, tolerance: float | None) -> list[str]:
    regions, sentences = sample.all_regions, []
    if regions and tolerance is not None:
        ppm, t1_s, t2_s = (
            f"{np.min(ends):g} to {np.max(ends):g}"
            for ends in zip(*((one.ppm, one.t1_s, one.t2_s) for one in regions), strict=True)
        )
        sentences += [
            f"All {'other ' * bool(sample.compounds)}atoms lie in the regions: {ppm} ppm, T1 {t1_s} s, T2 {t2_s} s.",
            f"They are counted to within {tolerance:.1%}, which is in the error bar. Any outside count only in part.",
        ]
    else:
        sentences.append(
            f"No {sample.nucleus} is there but that of the listed {'analytes' if sample.analytes else 'analyte'}."
        )
    if regions and sample.compounds:
        sentences.append("Whatever looks like a listed compound in all its lines is that compound.")
    if sample.compounds:
        sentences.append(
            "T1 and T2 are as listed." if matrix == "known" else "T1 and T2 are from 1/30 to 3 times those listed."
        )
    known = "The drive, the field and the receiver's phase are as the rig says."
    return [
        *sentences,
        known if matrix == "known" else "The drive is within about 2% of the rig's, and the field within about 3 Hz.",
    ]
