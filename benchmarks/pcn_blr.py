"""PCNtoolkit's Bayesian linear regression. Run by patients.py, in PCNtoolkit's own environment."""

import sys
import tempfile

import numpy as np
import pandas as pd
from pcntoolkit import BLR, BsplineBasisFunction, LinearBasisFunction, NormativeModel, NormData

table = pd.read_csv(sys.argv[1])
responses = [name for name in table if name.startswith("y")]
covariates = [name for name in ("age", "mean_fd") if name in table] or ["noise"]
batches = [name for name in ("site", "sex") if name in table]
# It needs a covariate and takes no missing values: those enter at the mean and are masked after.
table["noise"] = np.random.default_rng(0).standard_normal(len(table))
missing = table[responses].isna().to_numpy()
table[responses] = table[responses].fillna(table.loc[table.train, responses].mean())
train, test = (
    NormData.from_dataframe(
        name, table[rows].reset_index(drop=True), covariates, batches or None, responses
    )
    for name, rows in (("train", table.train), ("test", ~table.train))
)
basis = (
    BsplineBasisFunction(basis_column=0, degree=3, nknots=3)
    if "age" in table
    else LinearBasisFunction()
)
with tempfile.TemporaryDirectory() as folder:
    model = NormativeModel(
        BLR(fixed_effect=bool(batches), basis_function_mean=basis),
        False,
        False,
        False,
        False,
        folder,
    )
    model.fit(train)
    z = (
        model.compute_zscores(test)
        .Z.sel(response_vars=responses)
        .transpose("observations", ...)
        .to_numpy()
    )
np.save(sys.argv[2], np.where(missing[~table.train], np.nan, z))
