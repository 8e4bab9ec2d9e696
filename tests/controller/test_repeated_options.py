"""An option that is given twice does not lose a value in silence."""

import pytest


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--seconds 1 --seconds=2", "--seconds is given more than once; only the last, 2, is used"),
        ("--set noise=1 --set NOISE=2", "--set NOISE is given as 1 and as 2"),
        ("--truth t1_scale=1 --truth t1_scale=2", "--truth t1_scale is given as 1 and as 2"),
        ("--set noise=1 --set noise=1 --set delay_ticks=2 --json --json", ""),
    ],
)
def test_a_value_that_is_lost_is_warned_of(spincount, options, warning):
    outcome = spincount("measure", "--rig", "missing", *options.split())
    assert "no rig 'missing'" in outcome.err
    assert outcome.err.count("warning:") == bool(warning) and warning in outcome.err
