"""A scan to the template with SimpleITK: an affine, and then diffeomorphic demons."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.preprocessing.brain import BRAIN_LEVEL
from bids_hopf.preprocessing.geometry import Volume, about, affine_of, grown, moved
from bids_hopf.preprocessing.itk import field_to_itk, from_itk, to_itk, world_from_itk
from bids_hopf.preprocessing.template import EPI_CONTRAST, TISSUES, load_template
from bids_hopf.settings.limits import HUMAN

_AFFINE_VOXEL_MM, _AFFINE_ITERATIONS, _AFFINE_ROUNDS = 6.0, 60, 2
_FIRST_STEP_MM, _LAST_STEP_MM, _STEP_SHRINKAGE = 1.0, 0.05, 0.7
_MARGIN_MM = 15.0  # around the brain, for the template to move in
_SHADING_FWHM_MM = 20.0  # differences in brightness that are smoother are not anatomy
_TISSUE_LEVEL, _NO_EVIDENCE = 0.7, 1e-3  # of the brain's brightness
_PRIOR_VOXELS = 10  # the weight of the usual contrast, for a tissue of which little is in view
_BLUR_PER_VOXEL = 1.4  # acquisition and interpolation leave an image less sharp than its voxels
_SAME_BRIGHTNESS = 0.01  # demons would chase a smaller difference far through even tissue
# How deep a dark voxel must lie to lack signal, and how far around it the scan is then ignored.
# The affine ignores more, as dropout at the base would flatten it and it needs few voxels.
_AFFINE_HOLLOW_MM, _WARP_HOLLOW_MM = (5.0, 12.0), (9.0, 9.0)
_INVERSION_STEPS = 30


@dataclass(frozen=True)
class _Level:
    voxel_mm: float
    iterations: int
    update_sd_mm: float  # the smoothing of each iteration's step
    field_sd_mm: float  # and of the displacements after it


# Smoothing the steps alone lets a broad deformation be recovered in full. Smoothing the field
# shrinks it, and comes last, to keep the fine detail from folding.
_LEVELS = (
    _Level(voxel_mm=4.0, iterations=40, update_sd_mm=12.0, field_sd_mm=0.0),
    _Level(voxel_mm=3.0, iterations=25, update_sd_mm=6.0, field_sd_mm=1.5),
    _Level(voxel_mm=3.0, iterations=15, update_sd_mm=0.0, field_sd_mm=2.5),
)


@dataclass(frozen=True)
class Warp:
    """A point ``x`` of the scan lies at ``affine(x + displacement(x))`` in the template."""

    affine: Array
    displacement: tuple[Volume, ...] = ()  # along x, y and z; none for an affine alone

    def to_template(self, points: Array) -> Array:
        return moved(self.affine, points + self.shifts_mm(points))

    def to_scan(self, points: Array) -> Array:
        found = unwarped = moved(np.linalg.inv(self.affine), points)
        for _ in range(_INVERSION_STEPS):
            # Half steps, as whole ones swing about where the warp compresses.
            found = (found + unwarped - self.shifts_mm(found)) / 2
        return found

    def shifts_mm(self, points: Array) -> Array:
        if not self.displacement:
            return np.zeros_like(points)
        return np.array([along.at(points, "nearest") for along in self.displacement])


def fit_affine(brain: Volume, start: Array) -> Warp:
    """``brain`` is about 1 in the brain and 0 outside. ``start`` takes it near the template."""
    warp = Warp(start)
    for _ in range(_AFFINE_ROUNDS):
        warp = _affine(brain, warp.affine, _lacking_signal(brain, warp, _AFFINE_HOLLOW_MM))
    return warp


def _affine(brain: Volume, start: Array, ignored: Volume) -> Warp:
    scan = brain.regridded(_AFFINE_VOXEL_MM)
    template = load_template().image().at_resolution(_AFFINE_VOXEL_MM)
    from_scan, from_template = world_from_itk(scan), world_from_itk(template)
    initial = np.linalg.inv(from_template) @ start @ from_scan
    centre = np.linalg.solve(from_scan, [*scan.centre(), 1])[:3]
    shift = moved(initial, centre[:, None])[:, 0] - centre
    transform = sitk.AffineTransform(initial[:3, :3].ravel(), shift, centre)

    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    near = grown(scan.values > 0.5, scan.zooms_mm, _MARGIN_MM)
    near &= ignored.at(scan.points()).reshape(near.shape) < 0.5
    method.SetMetricFixedMask(to_itk(scan.holding(near), np.uint8))
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=_FIRST_STEP_MM,
        minStep=_LAST_STEP_MM,
        numberOfIterations=_AFFINE_ITERATIONS,
        relaxationFactor=_STEP_SHRINKAGE,
        gradientMagnitudeTolerance=0,
    )
    # A change of the matrix moves a point by its distance from the centre.
    method.SetOptimizerScales([HUMAN.head_radius_mm**2] * 9 + [1] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(to_itk(scan), to_itk(template))
    fitted = about(centre, np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation())
    return Warp(from_template @ fitted @ np.linalg.inv(from_scan))


def fit_warp(brain: Volume, warp: Warp, resolution_mm: float) -> Warp:
    """Coarse to fine. Demons compare brightness, so each level first fits the scan's contrast.

    ``resolution_mm`` is the size of the voxels that ``brain`` was made from.
    """
    lacking = _lacking_signal(brain, warp, _WARP_HOLLOW_MM)
    resolution_mm *= _BLUR_PER_VOXEL
    for level in _LEVELS:
        grid = _grid_around(brain, level.voxel_mm)
        points = grid.points()
        landed = warp.to_template(points)
        known = brain.sees(points) & (lacking.at(points) < 0.5)
        scan = brain.at_resolution(level.voxel_mm).at(points, "nearest")
        template = _as_in_scan(scan[known], landed[:, known], resolution_mm)
        template = template.smoothed(brain.blur_to(level.voxel_mm).mean())
        expected = template.at(landed)
        scan /= shading(grid, scan, expected, known & (np.minimum(scan, expected) > _TISSUE_LEVEL))
        # What the scan does not show agrees with the template, and so pulls on nothing.
        fixed = grid.holding(np.where(known, scan, expected))
        moving = grid.holding(template.at(moved(warp.affine, points)))
        warp = Warp(warp.affine, _demons(fixed, moving, warp.shifts_mm(points), level))
    return warp


def _demons(fixed: Volume, moving: Volume, start: Array, level: _Level) -> tuple[Volume, ...]:
    demons = sitk.DiffeomorphicDemonsRegistrationFilter()
    demons.SetNumberOfIterations(level.iterations)
    demons.SetMaximumRMSError(0)
    demons.SetIntensityDifferenceThreshold(_SAME_BRIGHTNESS)
    demons.SetUseFirstOrderExp(True)
    demons.SetSmoothDisplacementField(level.field_sd_mm > 0)
    demons.SetStandardDeviations(level.field_sd_mm / level.voxel_mm)
    demons.SetSmoothUpdateField(level.update_sd_mm > 0)
    demons.SetUpdateFieldStandardDeviations(level.update_sd_mm / level.voxel_mm)
    axes = world_from_itk(fixed)[:3, :3]
    along_axes = np.linalg.solve(axes, start).reshape(3, *fixed.values.shape)
    field = demons.Execute(to_itk(fixed), to_itk(moving), field_to_itk(along_axes, fixed))
    return tuple(map(fixed.holding, np.tensordot(axes, from_itk(field), 1)))


def _lacking_signal(brain: Volume, warp: Warp, hollow_mm: tuple[float, float]) -> Volume:
    """Where the scan is dark too deep in the template's brain for a difference in shape.

    That is dropout or a lesion. Squeezing the template into what is left would misplace regions.
    """
    least_depth_mm, around_mm = hollow_mm
    depth_mm = brain.holding(load_template().depth_mm.at(warp.to_template(brain.points())))
    hollow = (brain.values < BRAIN_LEVEL) & (depth_mm.values > least_depth_mm)
    return brain.holding(grown(hollow, brain.zooms_mm, around_mm))


def _grid_around(brain: Volume, voxel_mm: float) -> Volume:
    """Empty, along the scan's axes."""
    box = ndimage.find_objects((brain.values > 0).astype(int))[0]
    first, last = np.array([(side.start, side.stop - 1) for side in box]).T
    step, margin = voxel_mm / brain.zooms_mm, _MARGIN_MM / brain.zooms_mm
    shape = np.ceil((last - first + 2 * margin) / step).astype(int)
    origin = (first + last - (shape - 1) * step) / 2
    return Volume(np.zeros(shape, np.float32), brain.affine @ affine_of(np.diag(step), origin))


def _as_in_scan(values: Array, landed: Array, resolution_mm: float) -> Volume:
    """The template, with each tissue as bright as it is in these values of the scan."""
    template = load_template()
    inner = (template.depth_mm.at(landed) > resolution_mm) & (values > BRAIN_LEVEL)
    shares = template.shares(landed[:, inner], resolution_mm)
    prior = _PRIOR_VOXELS * np.eye(len(TISSUES))
    contrast = np.linalg.solve(
        shares.T @ shares + prior, shares.T @ values[inner] + prior @ EPI_CONTRAST
    )
    image = template.image(contrast).at_resolution(resolution_mm)
    # Cut off where the scan's mask is, or its soft edge would pull the surface outwards.
    return image.holding(image.values * (image.values > BRAIN_LEVEL))


def shading(grid: Volume, scan: Array, expected: Array, compared: Mask) -> Array:
    """The smooth ratio of two flat images. It is 1 far from the voxels that are ``compared``."""
    ours, theirs = (
        grid.holding(values * compared).smoothed(_SHADING_FWHM_MM).values.ravel() + _NO_EVIDENCE
        for values in (scan, expected)
    )
    return ours / theirs
