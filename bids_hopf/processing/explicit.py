"""One run given as files by another workflow, instead of found in a dataset."""

from dataclasses import replace
from pathlib import Path

from bids_hopf.atlases.sources import FSLR
from bids_hopf.basics import names
from bids_hopf.errors import InputError
from bids_hopf.inputs.run import Run, Source
from bids_hopf.processing.job import Job
from bids_hopf.processing.pipeline import process_run
from bids_hopf.signal.images import is_cifti
from bids_hopf.store.layout import create_dataset, sidecar_of, write_atlas
from bids_hopf.store.records import Record


def process_files(
    bold: Path,
    companions: dict[str, Path],
    job: Job,
    scratch: Path | None,
    source_name: str,
    space: str | None,
    tr_s: float | None,
) -> Record:
    """Results go to ``scratch`` if given, or else to the job's dataset. A failure is raised."""
    entities = names.parse(source_name)[0]
    if "sub" not in entities and scratch is None:
        raise InputError(
            f"{source_name} is not a BIDS name. Connect source_file, to name the outputs."
        )
    # A file's own name knows best. Files in a working directory often have lost theirs.
    own = names.parse(bold.name)[0]
    template = FSLR if is_cifti(bold) else names.template(own) or names.template(entities) or space
    if template and not job.atlas.labels_in(template):
        raise InputError(
            f"{bold} is in {template}, and the atlas in {', '.join(job.atlas.files)}. Set `space`, "
            "or give an atlas in that template."
        )
    entities = {"sub": "unnamed"} | names.without(entities, "cohort")
    if template:
        entities["space"] = template
    job = replace(job, atlas=replace(job.atlas, species=job.species))
    job = replace(job, output_dir=scratch / "derivatives" if scratch else job.output_dir)
    job = replace(job, extraction=replace(job.extraction, tr=tr_s or job.extraction.tr))
    if "confounds" in companions and (described := sidecar_of(companions["confounds"])).exists():
        companions = {"confounds_sidecar": described} | companions
    sidecar = bold.with_name(bold.name.partition(".")[0] + ".json")
    sidecars = (sidecar,) if sidecar.exists() else ()
    create_dataset(job.output_dir, {})
    write_atlas(job.output_dir, job.atlas, job.species)
    run = Run(
        source=Source(job.output_dir, "fmriprep"),
        path=bold,
        entities=entities,
        sidecars=sidecars,
        companions=companions,
        space=template or None,
    )
    record = process_run(run, job)
    if record.status == "failed":
        raise InputError(record.reason)
    return record
