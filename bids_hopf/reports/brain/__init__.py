"""Regional values drawn on the brain. An atlas is traced once, and then only recoloured."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics.arrays import Array
from bids_hopf.reports import svg
from bids_hopf.reports.brain import colours
from bids_hopf.reports.brain.glass import draw_centres
from bids_hopf.reports.brain.sketch import Sketch
from bids_hopf.reports.brain.slices import draw_slices
from bids_hopf.reports.brain.surface import draw_surfaces
from bids_hopf.reports.brain.tiles import draw_tiles

_TITLE_HEIGHT, _GAP = 34, 14


class Brain:
    """Draws on the cortical surface, else on slices, else at centres, else as named tiles.

    A region that the views miss gets a tile, so none ever vanishes.
    """

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas

    @cached_property
    def sketch(self) -> Sketch:
        atlas, sketch = self.atlas, Sketch()
        if atlas.volumes:
            positions, affine = atlas.read_positions()
            draw_surfaces(sketch, atlas.regions, positions, affine)
            draw_slices(sketch, positions, affine, atlas.species)
        else:
            draw_centres(sketch, atlas.regions, atlas.species)
        draw_tiles(sketch, atlas.regions)
        return sketch

    @property
    def how(self) -> str:
        """For a caption."""
        return " ".join(self.sketch.how)

    def svg(
        self, maps: Mapping[str, Array], signed: bool = False, limit: float | None = None
    ) -> bytes:
        """A row with a colour bar for each map.

        Parameters
        ----------
        maps
            A value per region, NaN where it is missing, by title.
        signed
            Whether zero is white, between blue and red.
        limit
            The value of the strongest colour in every map. By default each has its own.
        """
        parts, top = [self._definitions, colours.gradient(signed)], 0.0
        for title, values in maps.items():
            scale = colours.Scale.of(values, signed, limit)
            parts += [
                svg.text(4, top + _TITLE_HEIGHT - 12, title, font_size=19),
                f'<g transform="translate(0 {top + _TITLE_HEIGHT:.0f})">',
                self._regions(values, scale),
                scale.bar(self.sketch.height, missing=not np.isfinite(values).all()),
                "</g>",
            ]
            top += _TITLE_HEIGHT + max(self.sketch.height, colours.SHORTEST_KEY) + _GAP
        return svg.document(parts, top)

    @cached_property
    def _definitions(self) -> str:
        outlines = self.sketch.outlines
        shapes = "".join(svg.path(outlines[region], id=f"r{region}") for region in sorted(outlines))
        return f'<defs><g id="backdrop">{"".join(self.sketch.backdrop)}</g>{shapes}</defs>'

    def _regions(self, values: Array, scale: colours.Scale) -> str:
        """The strongest come last, since centres may cover each other."""
        fills, order = scale.fills(values), np.argsort(scale.strength(values), kind="stable")
        uses = "".join(f'<use x:href="#r{i}" fill="{fills[i]}"/>' for i in order.tolist())
        return (
            '<use x:href="#backdrop"/>'
            f'<g stroke="#666" stroke-width=".7" stroke-linejoin="round">{uses}</g>'
        )
