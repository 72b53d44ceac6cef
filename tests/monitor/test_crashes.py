from tests.crashes import survive_kills


def test_kills_lose_nothing_and_change_no_verdict(sqlite_url, postgres):
    results = list(survive_kills([sqlite_url, postgres.new_database()], kills=5))

    assert [counts["kills"] for counts in results] == [5, 5]
    for counts in results:
        assert (
            counts["kills during a request"] and counts["incidents"] and counts["models"] and counts["events"]
        )
