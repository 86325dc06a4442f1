"""Finding the runs that a group analysis may pool, and the guards that say so."""

from dataclasses import replace
from pathlib import Path

from bids_hopf.atlases.custom import load_custom
from bids_hopf.basics.files import file_digest
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.duplicates import without_duplicates
from bids_hopf.cohort.method import common_method
from bids_hopf.cohort.session_order import in_time_order
from bids_hopf.cohort.stored_options import require_as_processed
from bids_hopf.cohort.where import where
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.index import require_one_version, selector
from bids_hopf.inputs.locate import raw_dataset_around
from bids_hopf.inputs.phenotypes import Phenotypes
from bids_hopf.settings import Call
from bids_hopf.store import layout
from bids_hopf.store.ownership import check_output, is_our_output
from bids_hopf.store.records import Record, read_records, update_quality_table
from bids_hopf.store.summaries.common import LeftOut, Notes


def assemble(call: Call, several_tasks: bool = False) -> Cohort:
    """The included runs in OUTPUT that the call selects."""
    output_dir, chosen = call.output_dir, selector(call.selection)
    check_output(output_dir)
    found = (
        read_records(output_dir, call.selection.participant_label)
        if is_our_output(output_dir)
        else []
    )
    if found and not call.execution.dry_run:
        update_quality_table(output_dir, found, replace=not call.selection.participant_label)
    records = _of_one_atlas([record for record in found if chosen(record.entities)], call)
    included = [record for record in records if record.status == "included"]
    if not included:
        cause = (
            f"every run was excluded or failed ({records[0].reason})"
            if records
            else "none was found"
        )
        raise InputError(
            f"{output_dir} has no participant results to pool: {cause}. Run the participant level "
            "into it first."
        )
    links = {name: layout.linked_dataset(output_dir, name) for name in ("source", "raw")}
    phenotypes = _phenotypes(call, links, found)
    notes = Notes(warnings=phenotypes.notes)  # which grow as columns are read
    atlas = layout.read_atlas(output_dir, included[0].atlas)
    cohort = where(Cohort(tuple(included), atlas, phenotypes, notes=notes), call.group.where)
    require_as_processed(call, cohort.records)
    require_one_version(cohort.entities, output_dir)
    if not several_tasks:
        cohort.require_one_task()
    ordered, unordered = in_time_order(list(cohort.records), phenotypes)
    method = common_method(ordered, atlas)
    cohort = replace(cohort, records=tuple(ordered), method=method, unordered=tuple(unordered))
    cohort.notes.left_out.extend(
        LeftOut(run=record.name, reason=f"{record.status}: {record.reason}")
        for record in records
        if record.status != "included"
    )
    if failed := [record.name for record in records if record.status == "failed"]:
        cohort.warn(f"Runs that failed at the participant level are left out: {some(failed)}.")
    cohort = _without_stale(cohort, links)
    studied = [*call.compare.contrast[:1], *call.compare.interaction[:1], call.decoding.target]
    cohort = without_duplicates(cohort, [call.normative.group_column, *filter(None, studied)])
    _compare_with_table(cohort, {record.participant_id for record in records}, call)
    return cohort


def _phenotypes(call: Call, links: dict[str, Path | None], records: list[Record]) -> Phenotypes:
    near = [call.input_dir, call.inputs.raw_dataset, raw_dataset_around(call.input_dir)]
    roots = [root for root in dict.fromkeys([*near, *links.values()]) if root]
    participants = sorted({record.participant_id for record in records})
    return Phenotypes(roots, call.group.participants_file, participants)


def _of_one_atlas(records: list[Record], call: Call) -> list[Record]:
    present, wanted = sorted({record.atlas for record in records}), call.inputs.atlas
    if wanted and records:
        name = load_custom(Path(wanted)).name if Path(wanted).is_file() else wanted
        records = [record for record in records if record.atlas.lower() == name.lower()]
        if not records:
            raise InputError(
                f"{call.output_dir} has results for {some(present)}, and none for {wanted}. "
                "Correct --atlas."
            )
    elif len(present) > 1:
        raise InputError(
            f"{call.output_dir} holds a mix of atlases ({some(present)}). Choose one with --atlas."
        )
    return records


def _without_stale(cohort: Cohort, links: dict[str, Path | None]) -> Cohort:
    """Inputs that are out of reach cannot be checked. One that has changed stops the analysis."""
    gone = []
    for record in cohort.records:
        record.require_whole()
        for uri, digest in record.inputs.items():
            scheme, _, location = uri.partition(":")
            dataset, _, relative = location.partition(":")
            if scheme != "bids" or not (root := links.get(dataset)):
                continue
            if not (root / relative).exists():
                if uri == record.source and not (root / relative).is_symlink():
                    gone.append(record.name)
            elif file_digest(root / relative) != digest:
                raise InputError(
                    f"{root / relative} has changed since {record.name} was processed. Run the "
                    "participant level again; it redoes only what changed."
                )
    return _without_renamed(cohort, set(gone))


def _without_renamed(cohort: Cohort, gone: set[str]) -> Cohort:
    """A run whose input is now another run's would count twice."""
    digests = {record.name: record.inputs.get(record.source or "") for record in cohort.records}
    current = {digest for name, digest in digests.items() if name not in gone}
    renamed = {name for name in gone if digests[name] in current}
    reason = "Their input was renamed, and counts under its new name."
    cohort = cohort.without(
        [reason if record.name in renamed else None for record in cohort.records]
    )
    if kept := sorted(gone - renamed):
        cohort.warn(
            f"These runs are included, but are no longer in the input: {some(kept)}. To leave "
            "them out, delete their files in OUTPUT."
        )
    return cohort


def _compare_with_table(cohort: Cohort, on_disk: set[str], call: Call) -> None:
    table = cohort.phenotypes
    if table.path is None:
        return
    if unlisted := sorted(person for person in on_disk if table.key(person) not in table.listed):
        cohort.warn(f"Processed, but not in {table.path.name}: {some(unlisted)}.")
    absent = table.listed.keys() - set(map(table.key, on_disk))
    if absent and not call.selection.participant_label:
        cohort.warn(
            f"In {table.path.name}, but not processed: "
            f"{some(sorted(table.listed[k] for k in absent))}."
        )
