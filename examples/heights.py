"""Tell adults from children by height alone, starting from a guess by rank."""

import numpy as np

import fastem


def main(picture: str = "heights.png") -> int:
    random = np.random.RandomState(0)
    heights = np.r_[random.normal(170, 5, 70), random.normal(145, 10, 30)]
    is_adult = np.arange(100) < 70

    adult_share = heights.argsort().argsort() / 100
    memberships = np.c_[adult_share, 1 - adult_share]
    model = fastem.GaussianMixture(2).fit(heights, init_responsibilities=memberships)

    n_wrong = int(((model.predict(heights) == 0) != is_adult).sum())
    print(model.summary())
    print(f"{n_wrong} of 100 are classified wrongly.")
    ax = fastem.plot.density(model, heights)
    ax.set_xlabel("height (cm)")
    ax.figure.savefig(picture)
    return n_wrong


if __name__ == "__main__":
    main()
