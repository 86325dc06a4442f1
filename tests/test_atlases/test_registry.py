import functools
import hashlib
import http.server
import shutil
import threading

import numpy as np
import pandas as pd
import pytest

from bids_hopf.atlases import download, sources
from bids_hopf.atlases.registry import NAMES, load_named
from bids_hopf.errors import InputError


@pytest.fixture
def served(tmp_path):
    (tmp_path / "remote.txt").write_bytes(b"labels")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server, f"http://127.0.0.1:{server.server_port}/remote.txt"
    server.shutdown()
    server.server_close()


def test_a_download_is_verified_and_happens_once(served, tmp_path):
    server, url = served
    good = sources.Source("atlas.txt", url, hashlib.sha256(b"labels").hexdigest())
    with pytest.raises(InputError, match="wrong checksum"):
        download.obtain([sources.Source("atlas.txt", url, "0" * 64)], tmp_path / "atlases")
    assert not list((tmp_path / "atlases").iterdir())
    (path,) = download.obtain([good], tmp_path / "atlases")
    server.shutdown()
    server.server_close()
    assert download.obtain([good], tmp_path / "atlases") == [path]
    with pytest.raises(
        InputError, match=rf"(?s)put these files in place.*elsewhere/atlas.txt.*{url}"
    ):
        download.obtain([good], tmp_path / "elsewhere")
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="fails its checksum"):
        download.obtain([good], tmp_path / "atlases")


def test_the_registry_holds_the_published_addresses_and_checksums(real_data):
    ours = [
        sources.schaefer_source(*key, kind)
        for key, kinds in sources.SCHAEFER_SHA256.items()
        for kind in kinds
    ]
    listed = pd.read_csv(real_data / "atlases" / "downloads.tsv", sep="\t")
    assert {
        (s.file, s.sha256, s.url) for s in (*ours, sources.DSURQE_IMAGE, sources.DSURQE_TABLE)
    } == set(listed.itertuples(index=False, name=None))


@pytest.mark.parametrize("name", NAMES[:-1])
@pytest.mark.parametrize("space", [sources.MNI2009, sources.MNI6])
def test_every_human_atlas_has_its_regions_on_the_right_side(real_data, name, space):
    regions = load_named(name, real_data / "atlases", [space]).regions
    assert len(regions) == int(name[8:11]) + 16 * int(name[-1])
    assert len(regions.network_names) == 8
    left = np.array(["_LH_" in region or region.endswith("-lh") for region in regions.names])
    assert np.array_equal(left, regions.coordinates_mm[:, 0] < 0)


def test_only_the_files_for_the_space_in_use_are_needed(real_data, tmp_path):
    for kind in (sources.MNI6, sources.LABELS):
        shutil.copy(real_data / "atlases" / sources.schaefer_source(200, 1, kind).file, tmp_path)
    circuit = load_named("schaefer200tians1", tmp_path, [sources.MNI6]).regions.scales()["circuit"]
    assert (
        circuit[:8].tolist() == [True] * 5 + [False] * 3
    )  # HIP, AMY, THA twice, NAc; GP, PUT, CAU


def test_the_mouse_atlas_is_its_grey_matter_in_divisions(real_data):
    regions = load_named("DSURQE", real_data / "atlases").regions
    division = dict(zip(regions.names, regions.networks, strict=True))
    assert len(regions) == 257
    assert division["Primary motor cortex left"] == "Isocortex"
    assert division["CA1Py right"] == "Hippocampus"
    assert not any("callosum" in name for name in regions.names)
