import sys
from pathlib import Path

import numpy as np
import pytest
from studies import read, run, some_series

from bids_hopf.settings import Extraction
from bids_hopf.workflows import init_bold_hopf_wf

EXAMPLE = Path(__file__).parents[2] / "examples" / "embed_in_nipype.py"


def test_the_example_gives_the_commands_results(study, tmp_path):
    for i in (1, 2):
        path = study.add(f"sub-0{i}_task-rest", some_series(i))
        Path(str(path).replace("preproc_bold", "brain_mask")).write_bytes(study.atlas.read_bytes())
    run(
        study.root,
        tmp_path / "embedded",
        study.atlas,
        command=[sys.executable, str(EXAMPLE)],
        cwd=tmp_path,
    )
    for record in study.process("--nuisance-regressors", "36P"):
        embedded = tmp_path / "embedded" / record.file("params").relative_to(study.out)
        np.testing.assert_allclose(read(embedded).a, record.parameters()[:, 0], atol=1e-5)


def test_files_of_any_name_reach_the_outputnode(study, tmp_path):
    from nipype import Function, Node, Workflow

    def count_rows(table):
        with open(table) as lines:  # noqa: PTH123
            return len(lines.readlines())

    hopf = init_bold_hopf_wf(
        atlas=study.atlas, extraction=Extraction(nuisance_regressors="none", fd_thresh=0)
    )
    hopf.inputs.inputnode.bold_file = str(study.add().rename(tmp_path / "vol0000_merged.nii.gz"))
    outer = Workflow("outer", base_dir=tmp_path)
    outer.config["execution"]["crashdump_dir"] = str(tmp_path)
    outer.connect(
        hopf,
        "outputnode.hopf_params",
        Node(Function(["table"], function=count_rows), "after"),
        "table",
    )
    with pytest.raises(RuntimeError, match="no repetition time"):
        outer.run()
    hopf.inputs.inputnode.repetition_time = 2.0
    assert next(node for node in outer.run() if node.name == "after").result.outputs.out == 9
