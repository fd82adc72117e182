"""A run's Table III beside the simulator's truth."""

import numpy as np
import pandas as pd

EDGE_TOLERANCE_KHZ = {"free": 0.15, "lab": 0.3, "office": 0.3}
DISTANCE_TOLERANCE = 0.03


def against_truth(folder, truth=None):
    table = pd.read_csv(folder / "tables" / "table3.csv", index_col="phone")
    truth = pd.read_csv(folder / "truth.csv") if truth is None else pd.DataFrame(truth)
    truth = truth.set_index("phone").loc[table.index]
    good_low_khz, good_high_khz = (
        truth.get(f"good_{end}_khz", truth[f"best_{end}_khz"]) for end in ("low", "high")
    )
    rows = table.assign(
        edge_error_khz=np.maximum(abs(table.low_khz - truth.low_khz), abs(table.high_khz - truth.high_khz)),
        best_is_right=table.best_khz.between(truth.best_low_khz, truth.best_high_khz),
        distance_error=abs(table.max_distance_m / truth.max_distance_m - 1),
        is_covered=truth.max_distance_m.between(table.distance_low_m, table.distance_high_m),
        half_width=(table.distance_high_m - table.distance_low_m) / 2 / table.max_distance_m,
        low_is_covered=abs(table.low_khz - truth.low_khz) <= table.low_error_khz,
        high_is_covered=abs(table.high_khz - truth.high_khz) <= table.high_error_khz,
    )
    carriers_right = (rows.edge_error_khz <= 0.3) & table.best_khz.between(good_low_khz, good_high_khz)
    distance_right = rows.is_covered | (rows.distance_error <= 0.15)
    return rows.assign(carriers_right=carriers_right, is_right=carriers_right & distance_right)


def assert_carriers_right(rows, room="free"):
    assert len(rows) and (rows.status == "ok").all(), rows[["status", "note"]].to_string()
    assert (rows.edge_error_khz <= EDGE_TOLERANCE_KHZ[room]).all(), rows.edge_error_khz
    assert (rows.best_is_right if room == "free" else rows.carriers_right).all(), rows.best_khz


def assert_rows_right(rows, room="free"):
    assert_carriers_right(rows, room)
    if room == "free":
        assert (rows.distance_error <= DISTANCE_TOLERANCE).all(), rows.distance_error
    else:
        assert rows.is_covered.mean() >= 0.85, rows
        assert rows.half_width.median() <= 0.25
