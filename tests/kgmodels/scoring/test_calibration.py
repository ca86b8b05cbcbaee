import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from kgmodels.scoring.calibration import Calibration, calibration_error, fit_curve


def test_the_calibration_curve_is_a_logistic_regression_and_its_error_a_worked_example():
    rng = np.random.default_rng(0)
    true, false = rng.normal(3, 2, 5000), rng.normal(0, 2, 10_000)
    peer = LogisticRegression(C=1e9).fit(np.r_[true, false][:, None], np.arange(15_000) < 5000)
    assert fit_curve(true, false) == pytest.approx((peer.coef_.item(), peer.intercept_.item()), abs=0.01)
    # The top bin says .95 for half true; the lowest says 0 for none.
    assert calibration_error(np.array([0.9, 1, 0, 0]), np.array([1, 0, 0, 0])) == pytest.approx(0.45 / 2)


@pytest.mark.parametrize(
    ("negatives", "expected"),
    [
        ("random", "against 1,027 false triples, each with a random entity in place of a true one."),
        ("given", "against 1,027 false triples from the source."),
    ],
)
def test_a_calibration_says_what_it_was_fitted_on(negatives, expected):
    assert f"on 26 true validation triples {expected}" in str(Calibration(1.0, 0.0, negatives, 26, 1027))
