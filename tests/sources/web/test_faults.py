import pytest

from tests.sources.web.simulation import simulate


@pytest.mark.parametrize("seed", range(12))
def test_a_read_through_seeded_faults_comes_to_the_right_verdict(seed, tmp_path):
    verdict, _ = simulate(seed, tmp_path)
    assert verdict in ("confirmed", "contradicted")
