"""`spincount reproduce --quick` goes through every step, and its table follows the evidence."""

from matplotlib.image import imread


def test_quick_run_gives_the_figures_and_an_honest_table(spincount, tmp_path):
    outcome = spincount("reproduce", "--quick", "--json", "--out", tmp_path)
    assert outcome.status == 0, outcome.err
    for number in range(1, 5):
        assert imread(tmp_path / f"figure-{number}.png").std() > 0.05
    held = {claim["claim"]: claim["held"] for claim in outcome.results}
    # After one rollout only the clone has a pulse, and no spoil has learned anything.
    assert held["Cloning is the best recipe"] and not held["Spoiling lowers the signal by 28%"]
    table = (tmp_path / "table.md").read_text()
    assert all(
        row in table for row in ("DDPG", "double DQN", "nominal one-pulse", "best-tuned one-pulse | peak of 0.51")
    )
    assert "already exists" in spincount("reproduce", "--out", tmp_path).err
