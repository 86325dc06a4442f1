import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2
from nilearn.maskers import NiftiLabelsMasker
from studies import (
    AFFINE,
    MNI,
    NAMES,
    add_series,
    confounds,
    func,
    participant,
    read,
    residuals,
    some_series,
    write,
)

from bids_hopf.atlases.registry import load_named
from bids_hopf.errors import InputError

PLAIN = ("--nuisance-regressors", "none")


def mask_beside(path, values, affine=AFFINE):
    nib.save(
        nib.Nifti1Image(values.astype(np.uint8), affine),
        str(path).replace("preproc_bold", "brain_mask"),
    )


def test_region_means_agree_with_nilearn_on_another_grid(study):
    affine = np.array([[-4.3, 0.4, 0, 31], [0.4, 5.1, 0, -35], [0, 0, 3.3, -20], [0, 0, 0, 1]])
    image = nib.Nifti1Image(
        np.random.default_rng(0).normal(500, 20, (16, 14, 13, 120)).astype(np.float32), affine
    )
    study.add(image=image)
    theirs = NiftiLabelsMasker(
        study.atlas, standardize=None, resampling_target="data"
    ).fit_transform(image)
    np.testing.assert_allclose(study.series(*PLAIN), residuals(theirs), atol=1e-3)


@pytest.mark.parametrize(
    "form",
    ["int16", "nan slope", "nifti2", "uncompressed", "LAS", "3 mm", "anisotropic", "big-endian"],
)
def test_any_storage_gives_the_plain_files_result(study, form):
    data, affine, path = study.painted(some_series()), AFFINE.copy(), study.add()
    if form == "LAS":
        data, affine[0, 0], affine[0, 3] = data[::-1], -6, 33
    for axis in {"3 mm": (0, 1, 2), "anisotropic": (2,)}.get(form, ()):
        data, affine[axis, axis], affine[axis, 3] = data.repeat(2, axis), 3, affine[axis, 3] - 1.5
    header = nib.Nifti1Header(endianness=">") if form == "big-endian" else None
    image = (nib.Nifti2Image if form == "nifti2" else nib.Nifti1Image)(data, affine, header)
    image.set_data_dtype(np.int16 if form == "int16" else np.float32)
    content = bytearray(image.to_bytes())
    if form == "nan slope":
        content[112:120] = np.full(2, np.nan, "<f4").tobytes()
    path.unlink()
    path.with_suffix("").write_bytes(content) if form == "uncompressed" else path.write_bytes(
        gzip.compress(content, 1)
    )
    step = data.max() / 2**16 if form == "int16" else 1e-3
    np.testing.assert_allclose(study.series(*PLAIN), residuals(some_series()), atol=step)


def test_a_tight_field_of_view_averages_valid_voxels_and_shifts_no_column(study):
    data, inside = study.painted(some_series()), np.ones(study.labels.shape)
    data[2, 2:6, 2:4] = 0  # a quarter of region 1
    data[2, 2, 4, 60] = np.nan  # one voxel of region 2, in one frame
    data[2:5, 6:10, 2:4], inside[2:5, 6:10, 2:4] = 9e3 * np.arange(120), 0  # most of region 3
    mask_beside(
        study.add(image=nib.Nifti1Image(data[:9], AFFINE)), inside[:9]
    )  # the right side loses a quarter
    expected = residuals(some_series())
    expected[:, 2] = np.nan
    np.testing.assert_allclose(study.series(*PLAIN), expected, atol=1e-3)
    (record,) = study.process(*PLAIN)
    assert read(record.file("coverage")).coverage.tolist() == [0.75, 31 / 32, 0.25, 1] + [0.75] * 4
    assert read(record.file("params")).a.isna().tolist() == [name == "LH_2" for name in NAMES]
    assert "Only 2 of 8 regions" in study.process("--min-coverage", 0.9)[0].reason


def test_labels_are_joined_on_index(study):
    study.add()
    nib.save(nib.Nifti1Image(10.0 * study.labels, AFFINE), study.atlas)
    write(study.table, {"Name": ["Background", *NAMES[::-1]], "Index": [0, *range(80, 0, -10)]})
    np.testing.assert_allclose(study.series(*PLAIN), residuals(some_series()), atol=1e-3)
    write(study.table, {"name": NAMES, "index": range(8)})
    with pytest.raises(InputError, match="0 is the background"):
        study.process()
    write(study.table, {"name": NAMES[::-1], "index": range(10, 90, 10)})
    with pytest.raises(InputError, match="named left lie to the right"):
        study.process()


@pytest.mark.parametrize("fault", ["elsewhere", "ten times", "mask"])
def test_an_atlas_that_misses_the_data_is_refused_with_both_names(study, fault):
    affine = {
        "elsewhere": AFFINE + 300 * np.eye(4, k=3),
        "ten times": np.diag([10, 10, 10, 1]) @ AFFINE,
        "mask": AFFINE,
    }[fault]
    path = study.add(image=nib.Nifti1Image(study.painted(some_series()), affine))
    if fault == "mask":
        mask_beside(path, study.labels == 0)
    (record,) = study.process()
    assert record.status == "failed"
    assert f"{study.atlas} does not overlap {path}" in record.reason


@pytest.mark.parametrize("damage", ["truncated", "flipped byte", "not an image"])
def test_a_damaged_image_fails_alone(study, damage):
    path, _ = study.add(), study.add("sub-02_task-rest")
    content = bytearray(path.read_bytes())
    content[-2000] ^= 0xFF * (damage == "flipped byte")
    path.write_bytes({"truncated": content[:5000], "not an image": b"hello"}.get(damage, content))
    broken, whole = study.process()
    assert (broken.status, whole.status) == ("failed", "included")
    assert f"{path} is truncated or corrupt" in broken.reason


@pytest.mark.parametrize("shape", [(900, 900, 900, 100), (12, 12, 8, 30_000)])
def test_an_image_past_the_limits_is_refused_from_its_header(study, shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    study.add().write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    assert "over the limit" in study.process()[0].reason


def test_voxel_draws_are_means_of_a_third_of_each_region(study):
    data = study.painted(some_series()) + np.random.default_rng(0).standard_normal(
        (*study.labels.shape, 120)
    )
    study.add(image=nib.Nifti1Image(data, AFFINE))
    plain = study.series(*PLAIN)
    (record,) = study.process(*PLAIN, "--voxel-draws", 20)
    np.testing.assert_allclose(record.read("series"), plain)
    assert np.var(np.load(record.file("draws")) - plain) == pytest.approx(1 / 11 - 1 / 32, rel=0.08)


def test_aligned_input_is_read_only_when_declared(study):
    path = study.add()
    for file in list(path.parent.iterdir()):
        file.rename(
            str(file).replace(f"_space-{MNI}_desc-preproc", "")
        ) if "bold" in file.name else file.unlink()
    (taken_for_raw,) = study.process()
    assert taken_for_raw.status == "failed" and "--input-type aligned" in taken_for_raw.reason
    np.testing.assert_allclose(
        study.series("--input-type", "aligned"), residuals(some_series()), atol=1e-3
    )


def test_nifti_cifti_and_tables_give_the_same_parameters(real_data, tmp_path):
    atlas = load_named("Schaefer200TianS1", real_data / "atlases", [MNI, "fsLR"])
    series, name = some_series(frames=100, regions=216), "sub-01_task-rest"
    padded = np.column_stack([np.zeros(100), 100 + series]).astype(np.float32)
    volume = nib.load(atlas.files[MNI]).slicer[::2, ::2, ::2]
    folder = func(tmp_path / "images", name)
    nib.save(
        nib.Nifti1Image(padded.T[volume.get_fdata().astype(int)], volume.affine),
        folder / f"{name}_space-{MNI}_desc-preproc_bold.nii",
    )
    dlabel = nib.load(atlas.files["fsLR"])
    # In another order than the atlas, and with some grayordinates missing.
    models = dlabel.header.get_axis(1)
    order = np.concatenate(
        [np.arange(len(models))[part] for _, part, _ in models.iter_structures()][::-1]
    )
    order = order[np.arange(order.size) % 9 > 0]
    grey = cifti2.Cifti2Image(
        padded[:, dlabel.get_fdata()[0].astype(int)[order]],
        (cifti2.SeriesAxis(0, 2, 100), models[order]),
    )
    nib.save(grey, cifti := folder / f"{name}_space-fsLR_den-91k_bold.dtseries.nii")
    write(folder / f"{name}_desc-confounds_timeseries.tsv", confounds(100))
    add_series(tmp_path / "tables", name, series, list(atlas.regions.names), ending="_timeseries")

    def process(source, *options):
        return participant(
            tmp_path / source,
            tmp_path / f"{source}-out",
            "--atlas-dir",
            real_data / "atlases",
            "--tr",
            2,
            *PLAIN,
            *options,
        )[0]

    expected = process("tables").parameters()
    for file_format, space in (("auto", MNI), ("cifti", "fsLR")):
        record = process("images", "--file-format", file_format)
        assert record.entities["space"] == space
        np.testing.assert_allclose(record.parameters(), expected, atol=1e-3)
    assert not list((tmp_path / "images-out").rglob(f"sub-*{MNI}*")), (
        "the earlier format's files are gone"
    )
    cifti.write_bytes(cifti.read_bytes()[:-9999])
    assert "truncated" in process("images", "--file-format", "cifti").reason
