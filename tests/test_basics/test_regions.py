import numpy as np
import pytest

from bids_hopf.atlases.registry import load_named
from bids_hopf.basics.regions import Regions, scale_aliases

CORTEX = [
    "Default_PFC_1",
    "Cont_PFCl_1",
    "SalVentAttn_Med_1",
    "Default_Temp_1",
    "Limbic_OFC_1",
    "Limbic_TempPole_1",
]
# The four structures of the circuit, then the rest of the subcortex, then neither.
SPELLINGS = {
    "Tian S1": ("HIP-lh AMY-lh pTHA-lh aTHA-lh NAc-lh", "GP-lh PUT-lh CAU-lh", ""),
    "Tian S4": (
        "HIP-head-m1-rh lAMY-rh THA-VAip-rh NAc-core-rh",
        "pGP-rh PUT-VA-rh CAU-tail-rh",
        "",
    ),
    "4S": (
        "LH_Hippocampus LH_Amygdala LH-NAC LH-Anterior LH-Medio_Dorsal LH-Pulvinar "
        "LH-Ventral_Latero_Dorsal LH-Ventral_Anterior",
        "LH-Pu LH-Ca LH-GPe LH-EXA LH-HTH LH-SNc_PBP_VTA",
        "Cerebellar_Region1",
    ),
    "FreeSurfer": (
        "Left-Hippocampus Left-Amygdala Left-Thalamus-Proper Left-Accumbens-area",
        "Left-Caudate Left-Putamen Left-Pallidum",
        "ctx-lh-parahippocampal ctx-lh-caudalanteriorcingulate Brain-Stem",
    ),
}


def members(names, scale, networks=()):
    mask = Regions(names, networks).scales().get(scale)
    return None if mask is None else np.array(names)[mask].tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("prefix", ["7Networks_LH_", "LH_"])
def test_the_circuit_and_the_subcortex_are_the_same_under_any_spelling(spelling, prefix):
    core, rest, neither = map(str.split, SPELLINGS[spelling])
    cortex = [prefix + name for name in CORTEX]
    names = [*core, *rest, *neither, *cortex, f"{prefix}Vis_1", f"{prefix}Default_Par_1"]
    assert members(names, "circuit") == core + cortex
    assert members(names, "subcortical") == core + rest


def test_a_part_of_a_set_never_goes_by_its_name():
    deep = " ".join(SPELLINGS["Tian S1"]).split()
    seventeen = ["17Networks_LH_DefaultA_PFCm_1", "17Networks_LH_LimbicB_OFC_1"]
    aal = ["HIP.L", "AMYG.L", "THA.L", "CAU.L", "PUT.L", "PAL.L"]
    mouse = ["amygdala left", "thalamus left", "nucleus accumbens left", "hippocampus left"]
    for names in (deep + seventeen, CORTEX, [*aal, "PHG.L"], mouse):
        assert members(names, "circuit") is None
    assert members([*aal, "PHG.L"], "subcortical") == aal
    assert members(mouse, "subcortical", ["Subplate", "Thalamus", "Striatum", "HPF"]) is None


def test_identical_sets_are_known():
    scales = Regions(list("abcd"), ["Limbic", "Subcortex", "Vis", "Vis"]).scales(["a", "c"])
    assert scale_aliases(scales) == {"Limbic": "limbic", "Subcortex": "subcortical"}


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("PreCG.L", "PreCG.R"),
        ("FP l (Frontal Pole Left)", "FP r (Frontal Pole Right)"),
        ("SMA L(Motor- Left)", "SMA r (Motor- Right)"),
        ("HIP-head-l-lh", "HIP-head-l-rh"),
        ("Left-Amygdala", "Right-Amygdala"),
        ("amygdala left", "amygdala right"),
        ("LH_Vis_1", "RH_Vis_1"),
    ],
)
def test_names_that_differ_in_their_side_are_a_pair(left, right):
    assert Regions([right, "Vermis", left, "lone.L"]).homotopic_pairs().tolist() == [[2, 0]]


def test_coordinates_pair_numbered_parcels_and_leave_the_midline_alone():
    names = ["LH_Vis_1", "LH_Vis_2", "RH_Vis_1", "RH_Vis_2", "front", "middle", "lost"]
    places = [[-30, -80, 0], [-20, -50, 0], [22, -52, 0], [31, -79, 2], [-1, 30, 0], [1, 20, 0]]
    pairs = Regions(names, (), np.array([*places, [np.nan] * 3])).homotopic_pairs()
    assert pairs.tolist() == [[0, 3], [1, 2]]
    assert Regions(["a", "b"]).homotopic_pairs().shape == (0, 2)


def test_the_named_atlases(real_data):
    human = load_named("Schaefer200TianS1", real_data / "atlases").regions
    sizes = {name: int(mask.sum()) for name, mask in human.scales().items()}
    assert (sizes["circuit"], sizes["subcortical"]) == (71, 16)
    mouse = load_named("DSURQE", real_data / "atlases").regions
    assert not {"circuit", "subcortical"} & set(mouse.scales())
