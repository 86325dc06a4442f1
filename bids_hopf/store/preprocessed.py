"""What preprocessing leaves of a raw run. Every atlas and denoising strategy shares it."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.atlases.sources import MNI2009_SYMMETRIC as TEMPLATE
from bids_hopf.basics import names
from bids_hopf.basics.files import DamagedFile
from bids_hopf.store.records import Record

_ENDINGS = {
    "reference": "desc-hmc_boldref.nii.gz",
    "motion": "from-orig_to-boldref_mode-image_desc-hmc_xfm.txt",
    "frames": "desc-hmc_frames.tsv",
    "mask": "desc-brain_mask.nii.gz",
    "white": "label-WM_mask.nii.gz",
    "fluid": "label-CSF_mask.nii.gz",
    "from_template": f"from-{TEMPLATE}_to-boldref_mode-image_xfm.nii.gz",
    "to_template": f"from-boldref_to-{TEMPLATE}_mode-image_xfm.nii.gz",
    "template_reference": f"space-{TEMPLATE}_boldref.nii.gz",
    "template_mask": f"space-{TEMPLATE}_desc-brain_mask.nii.gz",
    "outlines": "desc-registration_qc.npz",
    "bold": "desc-preproc_bold.nii.gz",
    "confounds": "desc-confounds_timeseries.tsv",
}


@dataclass
class Preprocessed(Record):
    """A record of no atlas. Its status is that of the last step that was asked for."""

    atlas: str = ""

    @property
    def path(self) -> Path:
        return self._file_ending("desc-preproc_steps.json")

    def file(self, kind: str) -> Path:
        """``kind`` is a key of ``_ENDINGS``."""
        return self._file_ending(_ENDINGS[kind])

    def _file_ending(self, ending: str) -> Path:
        stem = names.stem(names.without(self.entities, "desc"))
        return names.func_folder(self.root, self.entities) / f"{stem}_{ending}"


def preprocessing_of(record: Record) -> Preprocessed | None:
    """None unless the run was preprocessed here, from the input that it now comes from."""
    path = Preprocessed(record.root, record.entities).path
    try:
        found = Preprocessed.load(record.root, path)
    except DamagedFile:
        return None
    return found if found.source == record.source else None
