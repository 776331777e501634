"""A figure that a notebook shows although pyplot has never been imported."""

import io

import matplotlib.figure


class Figure(matplotlib.figure.Figure):
    """matplotlib's figure. Its own is shown only after pyplot has set up the notebook's backend."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
