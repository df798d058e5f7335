import numpy as np
import pytest
from scipy import stats

from medalist.model.training.transforms import TARGET_TRANSFORMS, fit_transform, is_long_tailed
from medalist.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
SKEWED = np.random.default_rng(0).gamma(1.5, 20, (2000, 2))


@pytest.mark.parametrize("name", TARGET_TRANSFORMS)
@pytest.mark.parametrize("values", [SKEWED, SKEWED[:, 0] - 30, SKEWED.round(-2), SKEWED * 1e6 + 1e9, np.full(5, 3.0)])
def test_inverse_undoes_forward_and_is_always_finite(name, values):
    transform = fit_transform(name, values)
    moved = transform.forward(values)
    assert transform.inverse(moved) == pytest.approx(values, rel=1e-8, abs=1e-8)
    assert np.isfinite(transform.inverse(moved + 1e9)).all() and np.isfinite(transform.inverse(moved - 1e9)).all()


def test_powers_agree_with_scipy():
    values = SKEWED[:, 0]
    assert fit_transform("boxcox", values).power == pytest.approx(stats.boxcox(values)[1], abs=0.06)
    signed = fit_transform("yeojohnson", values - 10)
    assert signed.power == pytest.approx(stats.yeojohnson(values - 10)[1], abs=0.06)
    assert signed.forward(values - 10) == pytest.approx(stats.yeojohnson(values - 10, float(signed.power)))
    assert fit_transform("log", values).forward(values) == pytest.approx(np.log(values))


def test_long_tails():
    cases = (SKEWED, np.sqrt(SKEWED), SKEWED - 30, np.ones(4))
    assert [is_long_tailed(values) for values in cases] == [True, False, False, False]


def test_an_unknown_transform_lists_the_choices():
    with pytest.raises(InputError, match="boxcox"):
        fit_transform("box", SKEWED)
