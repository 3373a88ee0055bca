"""Which of two machines made a part? With known parameters, Bayes' rule answers, and that is the E-step."""

import numpy as np

import fastem

SHARES = np.array([0.6, 0.4])


def posteriors_of_a_passed_part() -> np.ndarray:
    """The discrete case: all we know is that the part passed inspection."""
    joint = SHARES * np.array([0.9, 0.8])
    return joint / joint.sum()


def main(picture: str = "two_machines.png") -> float:
    print("A part that passed came from each machine with probability", posteriors_of_a_passed_part().round(2))

    # The continuous case replaces each pass rate by the density of the part's diameter.
    random = np.random.RandomState(42)
    diameters = np.r_[random.normal(64, 3.5, 6000), random.normal(52, 2, 4000)]
    machines = np.repeat([0, 1], [6000, 4000])
    model = fastem.GaussianMixture.from_params(SHARES, means=[64, 52], covariances=[3.5**2, 2**2])
    is_wrong = model.predict(diameters) != machines
    accuracy = float(1 - is_wrong.mean())
    print(f"By diameter, Bayes' rule classifies {accuracy:.4f} correctly.")

    ax = fastem.plot.density(model, diameters)
    ax.plot(diameters[is_wrong], np.full(is_wrong.sum(), 0.002), "|", color="red", label="classified wrongly")
    ax.set_xlabel("diameter")
    ax.legend(frameon=False)
    ax.figure.savefig(picture)
    return accuracy


if __name__ == "__main__":
    main()
