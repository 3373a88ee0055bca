"""The two machines again, with each part's weight too, and then with no knowledge of the parameters."""

import numpy as np
from matplotlib import pyplot

import fastem

MEANS, WIDTHS = np.array([[64, 14], [52, 9.5]]), np.array([[3.5, 1], [2, 0.7]])
COUNTS = [6000, 4000]


def make_parts() -> np.ndarray:
    random = np.random.RandomState(42)
    columns = [[random.normal(MEANS[k, j], WIDTHS[k, j], COUNTS[k]) for j in range(2)] for k in range(2)]
    return np.hstack(columns).T


def draw_iterations(parts: np.ndarray, picture: str) -> None:
    """Textbook EM from a poor start, so that there is something to watch."""
    snapshots = []
    poor_start = {
        "weights_init": [0.5, 0.5],
        "means_init": [[56, 15], [62, 9]],
        "precisions_init": [np.diag([0.04, 0.25])] * 2,
    }
    fastem.GaussianMixture(2, accelerate=False, **poor_start).fit(parts, callback=snapshots.append)
    shown = [*range(len(snapshots) - 1)[:7], len(snapshots) - 1]
    figure, axes = pyplot.subplots(2, 4, figsize=(12, 6), sharex=True, sharey=True, layout="constrained")
    for ax, number in zip(axes.flat, shown, strict=False):
        fastem.plot.ellipses(snapshots[number], parts, ax=ax)
        ax.set(title=f"iteration {number + 1}", xlabel="diameter", ylabel="weight")
        ax.label_outer()
    figure.savefig(picture)


def main(picture: str = "two_machines_2d.png") -> tuple[float, float, float]:
    parts, machines = make_parts(), np.repeat([0, 1], COUNTS)
    known = fastem.GaussianMixture.from_params([0.6, 0.4], MEANS, WIDTHS**2, covariance_type="diag")
    known_accuracy = float((known.predict(parts) == machines).mean())
    print(f"Known parameters classify {known_accuracy:.4f} correctly.")

    fitted = fastem.GaussianMixture(2, random_state=0).fit(parts)
    machine_of = known.predict(fitted.means_)  # EM cannot know which machine we call the first
    accuracy, score = float((machine_of[fitted.predict(parts)] == machines).mean()), fitted.score(parts)
    print(f"EM classifies {accuracy:.4f} correctly, with a mean log-likelihood of {score:.6f}.")
    for k, machine in enumerate(machine_of):
        print(f"Machine {machine + 1}, fitted and true:")
        print(f"  share   {fitted.weights_[k]:.3f}  {known.weights_[machine]}")
        print(f"  means   {fitted.means_[k].round(2)}  {MEANS[machine]}")
        print(f"  widths  {np.sqrt(fitted.covariances_[k].diagonal()).round(2)}  {WIDTHS[machine]}")
    draw_iterations(parts, picture)
    return known_accuracy, accuracy, score


if __name__ == "__main__":
    main()
