import os
import re
from pathlib import Path
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.atlases.registry import load_named
from bids_hopf.basics.anatomy import side_of
from bids_hopf.basics.regions import Regions
from bids_hopf.reports import svg
from bids_hopf.reports.brain import Brain, colours, glass, surface

SVG, LINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
WHITE = "#ffffff"


def named(name, spaces=()):
    if not (data := os.environ.get("BIDS_HOPF_TEST_DATA")):
        pytest.skip("BIDS_HOPF_TEST_DATA is not set")
    return load_named(name, Path(data) / "atlases", spaces)


def atlas_of(names, coordinates=None, image=None, species="human"):
    regions = Regions(names, coordinates_mm=coordinates)
    indices = tuple(range(1, len(names) + 1))
    return Atlas("own", regions, indices, "1", {"custom": image} if image else {}, species)


def drawn(figure):
    """Each region's colour and the starts of its outlines, and each label's places."""
    root = ElementTree.fromstring(figure)
    outlines = {one.get("id"): one.get("d") for one in root.iter(f"{SVG}path")}
    regions = {}
    for use in root.iter(f"{SVG}use"):
        if (name := use.get(LINK)[1:]) != "backdrop":
            starts = np.array(re.findall(r"M(-?\d+) (-?\d+)", outlines[name]), dtype=float)
            regions[int(name[1:])] = use.get("fill"), starts
    labels = {}
    for one in root.iter(f"{SVG}text"):
        labels.setdefault(one.text, []).append((float(one.get("x")), float(one.get("y"))))
    return regions, {text: np.array(places) for text, places in labels.items()}


def side_as_read(point, labels):
    """By the nearest label that names a side, among those that the point could belong to."""
    x, y = point
    sided = [
        (text[0], place)
        for text, places in labels.items()
        if re.fullmatch(r"[LR]|(Left|Right)(,.*| hemisphere)", text)
        for place in places
    ]
    return min(sided, key=lambda one: abs(one[1][0] - x) + 1000 * (one[1][1] < y))[0]


def blocks(path, axes):
    """Eight blocks in an image that is stored with these axis codes. Odd labels are left."""
    labels = np.zeros((24, 24, 24), dtype=np.int16)
    for number, (z, y, x) in enumerate(np.ndindex(2, 2, 2), start=1):
        labels[tuple(slice(2 + 12 * i, 10 + 12 * i) for i in (x, y, z))] = number
    image = nib.Nifti1Image(labels, nib.affines.from_matvec(4 * np.eye(3), [-46] * 3))
    turn = nib.orientations.axcodes2ornt
    image.as_reoriented(nib.orientations.ornt_transform(turn("RAS"), turn(axes))).to_filename(path)
    return path


@pytest.mark.parametrize("species", ["human", "mouse"])
@pytest.mark.parametrize("axes", ["RAS", "LAS", "LPI", "ASL"])
def test_a_left_signal_is_drawn_at_l_however_the_image_is_stored(tmp_path, axes, species):
    atlas = atlas_of(list("abcdefgh"), image=blocks(tmp_path / "a.nii.gz", axes), species=species)
    regions, labels = drawn(Brain(atlas).svg({"left": np.tile([1.0, 0], 4)}, signed=True))
    assert len(regions) == 8
    for fill, starts in regions.values():
        assert {side_as_read(start, labels) for start in starts} == {"R" if fill == WHITE else "L"}
    assert regions[6][1][0, 1] < regions[0][1][0, 1]  # front and top are up


@pytest.mark.parametrize(
    ("name", "space"),
    [("Schaefer100TianS2", "MNI152NLin2009cAsym"), ("Schaefer200TianS1", "MNI152NLin6Asym")],
)
def test_a_schaefer_atlas_shows_its_cortex_and_its_subcortex_on_the_right_sides(name, space):
    atlas = named(name, [space])
    left, brain = np.array([side_of(one) == "left" for one in atlas.regions.names]), Brain(atlas)
    regions, labels = drawn(brain.svg({"left": left.astype(float)}, signed=True))
    assert len(regions) == len(left) and "tile" not in brain.how
    cortex_ends = labels["Left, lateral"][0, 1]
    for region, (fill, starts) in regions.items():
        assert (fill != WHITE) == left[region]
        deep = atlas.regions.networks[region] == "Subcortex"
        assert ((starts[:, 1] > cortex_ends) == deep).all()
        near = {text: at for text, at in labels.items() if (len(text) == 1) == deep}
        assert side_as_read(starts[0], near) == "RL"[int(left[region])]
    # The back of the left hemisphere, seen from outside, is on the right of its view.
    visual = [i for i, one in enumerate(atlas.regions.names) if "LH_Vis" in one]
    across = np.concatenate([regions[i][1][:, 0] for i in visual])
    middles = labels["Left, lateral"][0, 0], labels["Left, medial"][0, 0]
    assert middles[0] < np.quantile(across, 0.1) and np.quantile(across, 0.9) < middles[1]


def test_surface_parcels_lie_where_the_image_has_them():
    from nilearn.datasets import load_fsaverage

    atlas = named("Schaefer200TianS1")
    left = np.array(["_LH_" in name for name in atlas.regions.names])
    labels = surface.vertex_regions("left", *atlas.read_positions(), left)
    vertices = load_fsaverage()["pial"].parts["left"].coordinates
    centres = np.array([vertices[labels == i].mean(axis=0) for i in np.flatnonzero(left)])
    apart_mm = np.linalg.norm(centres - atlas.regions.coordinates_mm[left], axis=1)
    assert np.median(apart_mm) < 4 and apart_mm.max() < 10


def test_no_region_of_the_mouse_atlas_vanishes():
    atlas = named("DSURQE")
    regions, _ = drawn(Brain(atlas).svg({"all": np.arange(len(atlas.regions), dtype=float)}))
    assert len(regions) == len(atlas.regions)


@pytest.mark.parametrize(("per_mm", "in_glass"), [(1, True), (0.08, False), (3, False)])
def test_centres_are_on_their_side_and_only_human_ones_get_a_glass_brain(per_mm, in_glass):
    centres = np.array([[-50, -60, 10], [50, -60, 10], [-30, 40, 30], [30, 40, 30], [np.nan] * 3])
    brain = Brain(atlas_of(["p", "q", "s", "t", "nowhere"], per_mm * centres))
    regions, labels = drawn(brain.svg({"left": np.array([1, 0, 1, 0, 0.0])}, signed=True))
    assert ("glass brain" in brain.how) == in_glass and "nowhere" in labels
    marks = [(text, x) for text in "LR" for x, _ in labels[text]]
    views = [(text[0], labels[text][0, 0]) for text in ("Left hemisphere", "Right hemisphere")]
    for fill, starts in (regions[i] for i in range(4)):
        ordered = np.sort(starts[:, 0])
        side, both = (ordered[-1], ordered[:2]) if fill == WHITE else (ordered[0], ordered[1:])
        read = [min(views, key=lambda one: abs(one[1] - side))[0]]
        read += [min(marks, key=lambda one: abs(one[1] - x))[0] for x in both]
        assert read == ["R" if fill == WHITE else "L"] * 3


@pytest.mark.parametrize("x", [(40, -40), (20, 70)], ids=["mirrored", "from a corner"])
def test_centres_that_contradict_their_names_are_not_drawn(x):
    brain = Brain(atlas_of(["HIP-lh", "HIP-rh"], np.column_stack([x, [-20, -22], [-10, -12]])))
    assert "dot" not in brain.how and "tile" in brain.how


def test_the_glass_brain_is_placed_as_nilearn_places_it():
    from nilearn.plotting.glass_brain import _get_json_and_transform

    for view, direction in zip(glass._VIEWS, "lyzr", strict=True):
        file, transform = _get_json_and_transform(direction)
        assert view.drawing in file.name
        assert np.allclose(
            transform.transform((100, 200)), np.multiply(view.stretch, (100, 200)) + view.shift_mm
        )


def test_tiles_pair_mirror_images_under_l_and_r_and_names_stay_text():
    names = ["HIP.R", "HIP.L", "Vermis", "<b>\x1b&", "FP l (Frontal Left)", "FP r (Frontal Right)"]
    values = np.array([0, 1, np.nan, 0, 1, 0])
    regions, labels = drawn(Brain(atlas_of(names)).svg({"<i>\x00": values}, signed=True))
    assert {"HIP", "Vermis", "<b>\\x1b&", "FP (Frontal)", "<i>\\x00", "no value"} <= set(labels)
    assert regions[2][0] == colours.MISSING
    for region in (0, 1, 4, 5):
        fill, (start,) = regions[region]
        nearest = min("LR", key=lambda text: np.abs(labels[text][:, 0] - start[0] - 11).min())
        assert nearest == ("R" if fill == WHITE else "L")


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("values", [[0, 0], [3, 3], [np.nan, np.nan], [np.inf, 1], [1e-9, 3e-9]])
def test_a_flat_or_empty_map_still_has_a_colour_bar(values, signed):
    figure = Brain(atlas_of(["p", "q"])).svg({"map": np.array(values, dtype=float)}, signed)
    regions, labels = drawn(figure)
    assert sum(text[-1].isdigit() for text in labels) >= 2
    assert [regions[i][0] == colours.MISSING for i in (0, 1)] == (~np.isfinite(values)).tolist()


def test_ticks_are_few_round_and_within_the_range():
    rng = np.random.default_rng(0)
    for low, span in zip(rng.normal(0, 10, 200), 10 ** rng.uniform(-2, 3, 200), strict=True):
        ticks = svg.ticks(low, low + span)
        assert 2 <= len(ticks) <= 6 and low <= ticks[0] and ticks[-1] <= low + span
