import pytest

from micbench.regression.baseline import pooled, with_immunity
from micbench.regression.comparison import compare
from micbench.runs.records import Phone
from tests.regression.profiles import SETUP, profile, silent


def compared(*now):
    return compare({each.name: profile(each.name) for each in now}, {each.name: each for each in now})


def levels_moved(*changes_db, **first):
    return compared(
        *(
            profile(str(index), {"peak_db": db}, **({} if index else first))
            for index, db in enumerate(changes_db)
        )
    )


def lost(name, status, **fields):
    return profile(name, status=status, figures={}, **fields)


@pytest.mark.parametrize(
    ("change_db", "verdict"), [(1, "pass"), (-1.3, "marginal"), (1.6, "fail"), (-1.6, "fail")]
)
def test_verdicts(change_db, verdict):
    assert levels_moved(change_db).phones["0"].verdict == verdict


@pytest.mark.parametrize("key", type(SETUP).model_fields)
def test_any_change_of_setup_fails_and_is_named(key):
    other = {"origin": "simulated"}.get(key, getattr(SETUP, key) * 2)
    phone = compared(profile(setup=SETUP.model_copy(update={key: other}))).phones["A"]
    assert phone.verdict == "fail" and key in phone.obstacle


def test_a_phone_on_one_side_only_fails():
    comparison = compare({"A": profile("A")}, {"B": profile("B")})
    assert [phone.verdict for phone in comparison.phones.values()] == ["fail", "fail"]


@pytest.mark.parametrize(
    ("changes_db", "blames"),
    [
        ((-3, -3, 0), ["phone", "phone"]),
        ((-3, -3, 3), ["phone"] * 3),
        ((-2, -6, -12), ["phone"] * 3),
        ((-3, -3.5, -2.5, 0), ["bench"] * 3),
        ((-6, -6, -6, -12), ["bench"] * 3 + ["phone"]),
    ],
)
def test_three_phones_that_move_together_blame_the_bench(changes_db, blames):
    comparison = levels_moved(*changes_db)
    assert [phone.blame for phone in comparison.phones.values() if phone.verdict == "fail"] == blames
    assert bool(comparison.bench_faults) == ("bench" in blames)


def test_a_reference_phone_that_moves_blames_the_bench():
    comparison = levels_moved(-3, -3, is_reference=True)
    assert "reference phone" in comparison.bench_faults[0]
    assert comparison.phones["1"].blame == "bench"
    assert not levels_moved(0, -3, is_reference=True).bench_faults


def test_lost_results_blame_the_bench_only_where_it_could_be_the_cause():
    assert compared(*(lost(name, "no demodulation") for name in "ABC")).bench_faults
    assert compared(lost("A", "no demodulation", is_reference=True)).bench_faults
    assert not compared(lost("A", "offline", is_reference=True), lost("B", "too weak")).bench_faults


def beside_a_witness(phone):
    return with_immunity({"A": phone, "witness": profile("witness")})


@pytest.mark.parametrize(
    ("then", "now", "verdict", "words"),
    [
        (silent(), silent(floor_db=34), "pass", ""),
        (silent(), silent(floor_db=10), "pass", ""),
        (silent(), silent(floor_db=36), "fail", "the noise now hides"),
        (silent(), profile(), "fail", "it was immune, below 30.0 dB SPL, and now demodulates, at 70.0"),
        (silent(), lost("A", "too weak"), "fail", "now demodulates faintly"),
        (silent(), lost("A", "muted"), "fail", "no valid result"),
        (profile(), silent(), "fail", "is now immune"),
    ],
)
def test_immunity_is_a_result_that_can_be_lost(then, now, verdict, words):
    phone = compare(beside_a_witness(then), beside_a_witness(now)).phones["A"]
    assert phone.verdict_of("peak_db") == verdict and words in phone.obstacle


def test_silence_is_immunity_only_beside_a_phone_that_demodulates_and_in_every_seating():
    assert not with_immunity({"A": silent(), "B": silent("B")})["A"].is_immune
    assert not beside_a_witness(pooled([silent(), profile()]))["A"].is_immune
    assert beside_a_witness(pooled([silent(), silent(floor_db=32)]))["A"].immune_below_db == 32


def test_a_phone_of_another_batch_is_no_witness_since_the_amplifier_may_have_gone_off_in_the_swap():
    measured = {"A": silent(), "B": silent("B"), "witness": profile("witness")}
    judged = with_immunity(measured, [Phone("witness", batch=1), Phone("A", batch=1), Phone("B", batch=2)])
    assert judged["A"].is_immune and judged["B"].status == "no demodulation"


def test_limits_follow_the_spread_of_the_seatings():
    def level(*changes_db):
        return pooled([profile(changes={"peak_db": db}) for db in changes_db]).figures["peak_db"]

    assert level(0).limit == pytest.approx(1.5)
    assert level(*[0] * 20).limit == 0.75
    assert level(0, 0.1, -0.1, 0).limit < 1.5 < 3 < level(0, 2, -1, 1).limit
    assert level(0, 2, -1, 1).value == 70.5
    assert pooled([profile(), lost("A", "muted")]).status == "muted"
