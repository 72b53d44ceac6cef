from linklens.evaluate.wording import amount, duration, percent


def test_amounts_round_before_they_choose_a_prefix():
    values = [0, 0.01234, 999_999, -2.5e8, 1e30, float("nan")]
    assert [amount(value) for value in values] == ["0", "0.0123", "1M", "-250M", "1e+30", "–"]


def test_shares_are_never_rounded_to_all_or_nothing():
    shares = [0, 0.00004, 0.005, 0.0999, 0.9999, 1, 40.96]
    assert [percent(share) for share in shares] == ["0%", "0.004%", "0.5%", "10%", "99.9%", "100%", "4,096%"]


def test_durations():
    assert [duration(seconds) for seconds in (1, 600, 9000, 604_800)] == [
        "1 second",
        "10 minutes",
        "2.5 hours",
        "7 days",
    ]
