"""A smooth guess at how good each place is, from the places that were evaluated."""

import numpy as np

from idrl.core.arrays import Floats

_SMOOTHING = 1e-3
_MEMORY = 200


class Landscape:
    """Cubic radial basis functions on a bowl, fitted to the losses' ranks.

    Ranks make it blind to the loss's scale, and let a failed evaluation count as infinite. It
    remembers only the places nearest to the best, so a step costs the same however long the search.
    """

    def __init__(self, places: Floats, losses: Floats) -> None:
        kept = np.argsort(np.square(places - places[losses.argmin()]).sum(1), stable=True)[:_MEMORY]
        self._centres = places[kept]
        ranks = np.searchsorted(np.sort(losses[kept]), losses[kept])
        count, terms = len(kept), self._terms(self._centres)
        bowl = terms[:, count:]
        system = np.vstack([terms, np.pad(bowl.T, ((0, 0), (0, bowl.shape[1])))])
        system += np.diag(np.repeat([_SMOOTHING, -_SMOOTHING], [count, bowl.shape[1]]))
        self._weights = np.linalg.solve(system, np.pad(ranks, (0, bowl.shape[1])))

    def height(self, places: Floats) -> Floats:
        """The guessed rank at each of the (N, D) places; lower is better."""
        return np.asarray(self._terms(places) @ self._weights)

    def _terms(self, places: Floats) -> Floats:
        lengths = np.square(places).sum(1)[:, None] + np.square(self._centres).sum(1)
        cubes = (lengths - 2 * places @ self._centres.T).clip(0) ** 1.5
        return np.hstack([cubes, np.ones((len(places), 1)), places, np.square(places)])
