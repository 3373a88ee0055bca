"""Watch a pump whose sensors drift, from a Parquet file to a saved detector.

Each day is judged by a detector that was fitted to the three days before it. Those days hold faults too.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import fastem

SENSORS = ["pressure", "flow", "temperature"]
N_DAYS, READINGS_A_DAY, WINDOW = 30, 2880, 3


def write_readings(path: str) -> None:
    """The pump idles or works. Its temperature creeps up, readings go missing, and now and then it leaks."""
    rng, n = np.random.default_rng(0), N_DAYS * READINGS_A_DAY
    day, load = (
        np.arange(n) / READINGS_A_DAY,
        np.where(rng.random(n) < 0.4, rng.normal(1, 0.1, n), rng.normal(5, 0.6, n)),
    )
    is_leaking = rng.random(n) < 0.02
    readings = pd.DataFrame(
        {
            "day": day.astype(int),
            "pressure": 2 * load + rng.normal(0, 0.1, n) - 1.5 * is_leaking,
            "flow": 10 * load + rng.normal(0, 0.5, n),
            "temperature": np.where(rng.random(n) < 0.1, np.nan, 30 + 3 * load + 0.2 * day + rng.normal(0, 1, n)).round(
                1
            ),
            "is_leaking": is_leaking,
        }
    )
    readings.to_parquet(path, row_group_size=READINGS_A_DAY)


def days(path: str, first: int, last: int) -> pd.DataFrame:
    return pd.read_parquet(path, filters=[("day", ">=", first), ("day", "<=", last)])


def fitted_to(readings: pd.DataFrame) -> fastem.MixtureDetector:
    detector = fastem.MixtureDetector(2, false_alarm=0.01, contamination=0.05, random_state=0)
    return detector.fit(readings, columns=SENSORS)


def main(path: str = "readings.parquet", picture: str = "drifting_sensors.png") -> pd.DataFrame:
    write_readings(path)
    first = latest = fitted_to(days(path, 0, WINDOW - 1))
    rates = {}
    for day in range(WINDOW, N_DAYS):
        today = days(path, day, day)
        is_alarm = latest.predict(today) == -1
        rates[day] = {
            "refitted daily": is_alarm[~today.is_leaking].mean(),
            "fitted once": (first.predict(today) == -1)[~today.is_leaking].mean(),
            "leaks found": is_alarm[today.is_leaking].mean(),
        }
        latest = fitted_to(days(path, day - WINDOW + 1, day))
    latest.save("detector.json")

    detector = fastem.load("detector.json")
    worst = today.iloc[[detector.score_samples(today).argmin()]]
    print(
        "z-scores of the worst reading:",
        dict(zip(SENSORS, detector.mixture_.explain(worst)[0].round(1).tolist(), strict=True)),
    )
    table = pd.DataFrame(rates).T
    print(table.mean().round(3))

    ax = pyplot.subplots(layout="constrained")[1]
    table[["fitted once", "refitted daily"]].plot(ax=ax, logy=True, xlabel="day", ylabel="share of false alarms")
    ax.axhline(0.01, color="0.5", linestyle=":")
    ax.figure.savefig(picture)
    return table


if __name__ == "__main__":
    main()
