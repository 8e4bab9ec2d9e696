"""A result is right, or says that it is not."""

import pytest
import tomli_w

from sim import load_sample


def measure(spincount, hidden, *options):
    truth = [word for pair in hidden.split() for word in ("--truth", pair)]
    return spincount("measure", "--seconds", 10, "--seed", 3, "--json", *truth, *options)


@pytest.mark.parametrize(
    "hidden",
    [
        "t1_scale=1.2",
        "t2_scale=0.94",
        "t1_scale=1.5 t2_scale=1.3",
        "b1_scale=1.015",
        "offset_hz=0.8",
        "offset_hz=90000",
        "phase_deg=13",
        "phase_deg=180",
        "drift_hz_per_s=0.15",
        "swap_channels=true",
    ],
)
@pytest.mark.parametrize("method", ["policies", "fastest"])
def test_a_hidden_change_is_harmless_or_marked(spincount, hidden, method):
    outcome = measure(spincount, hidden, "--method", method)
    assert outcome.status == (0 if outcome.result["valid"] else 1)
    assert not outcome.result["valid"] or outcome.result["concentration_mM"] == pytest.approx(57, rel=0.02)


@pytest.mark.parametrize("hidden", ["", "t1_scale=1.02", "b1_scale=1.001", "offset_hz=0.02", "phase_deg=0.3"])
@pytest.mark.parametrize("method", ["policies", "fastest"])
def test_a_healthy_or_barely_changed_run_is_valid_and_right(spincount, hidden, method):
    result = measure(spincount, hidden, "--method", method).result
    assert result["valid"] and result["flags"] == [] and result["concentration_mM"] == pytest.approx(57, rel=0.01)


def test_a_change_too_small_for_the_residual_is_found(spincount):
    result = measure(spincount, "t2_scale=0.93 concentration_mM=10", "--method", "fastest").result
    assert result["concentration_mM"] < 0.98 * 10 and result["flags"] == ["model_mismatch"]


def test_a_change_that_is_plain_but_harmless_stays_valid(spincount):
    result = measure(spincount, "t2_scale=1.01").result
    assert result["valid"] and result["concentration_mM"] - 57 > 6 * result["std_error_mM"]


def test_another_balance_of_the_lines_is_marked(spincount, tmp_path):
    other = load_sample().model_dump(mode="json", exclude_none=True)
    other["lines"][2]["weight"] = 1.2
    (tmp_path / "other.toml").write_text(tomli_w.dumps(other))
    assert (
        "model_mismatch" in measure(spincount, f"sample={tmp_path / 'other.toml'}", "--method", "ssfp").result["flags"]
    )


@pytest.mark.parametrize("matrix", ["known", "unknown"])
def test_drift_is_marked_where_noise_hides_it_from_the_residual(spincount, matrix):
    where = f"--rig benchtop --set noise=456 --method fastest --seconds 60 --matrix {matrix}".split()
    result = measure(spincount, "drift_hz_per_s=2", *where).result
    assert "drift" in result["flags"] and "poor_fit" not in result["flags"] and not result["valid"]


@pytest.mark.parametrize("hidden", ["concentration_mM=0", "concentration_mM=0.3"])
def test_healthy_runs_are_not_marked(spincount, hidden):
    assert measure(spincount, hidden, "--seconds", 2.5, "--repeat", 30).status == 0
