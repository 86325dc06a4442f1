"""Regional values as NIfTI maps on the atlas's grid."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bids_hopf.atlases.atlas import Atlas, paint
from bids_hopf.basics.arrays import Array
from bids_hopf.signal.images import write_image
from bids_hopf.store.group_results import GroupResults


def write_maps(results: GroupResults, atlas: Atlas, maps: dict[str, Array], threads: int) -> None:
    """Zero outside the atlas, NaN in missing regions. An atlas without an image gets none."""
    if not atlas.volumes:
        return
    positions, affine = atlas.read_positions()
    transposed = np.ascontiguousarray(positions.T, dtype=np.intp)  # NIfTI stores x fastest

    def write(name: str) -> None:
        values = paint(transposed, maps[name].astype(np.float32)).T
        write_image(results.claim(f"maps/{name}.nii.gz"), values, affine)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(write, maps))
