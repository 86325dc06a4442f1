"""The anatomy that the names of the Schaefer and Melbourne atlases abbreviate."""

import re

_CORTEX = {
    "Vis": "visual cortex",
    "SomMot": "somatomotor cortex",
    "Cing": "cingulate cortex",
    "FEF": "frontal eye field",
    "FrOperIns": "frontal operculum and insula",
    "Med": "medial cortex",
    "OFC": "orbitofrontal cortex",
    "Par": "parietal cortex",
    "ParOper": "parietal operculum",
    "pCun": "precuneus",
    "pCunPCC": "precuneus and posterior cingulate",
    "PFC": "prefrontal cortex",
    "PFCdPFCm": "dorsal and medial prefrontal cortex",
    "PFCl": "lateral prefrontal cortex",
    "PFCmp": "posterior medial prefrontal cortex",
    "PFCv": "ventral prefrontal cortex",
    "PHC": "parahippocampal cortex",
    "Post": "posterior cortex",
    "PrC": "precentral cortex",
    "PrCv": "ventral precentral cortex",
    "Temp": "temporal cortex",
    "TempOcc": "temporo-occipital cortex",
    "TempOccPar": "temporo-occipito-parietal cortex",
    "TempPole": "temporal pole",
}
_SUBCORTEX = {
    "AMY": "amygdala",
    "CAU": "caudate",
    "GP": "globus pallidus",
    "HIP": "hippocampus",
    "NAc": "nucleus accumbens",
    "PUT": "putamen",
    "THA": "thalamus",
}


def area_of(name: str) -> str | None:
    """Without its side. None for a name of any other atlas."""
    if parcel := re.fullmatch(r"(?:7Networks_)?[LR]H_(?:[A-Za-z]+_)?([A-Za-z]+)_\d+", name):
        return _CORTEX.get(parcel[1])
    if nucleus := re.fullmatch(rf"[aplm]?({'|'.join(_SUBCORTEX)})(?:-\w+)*-[lr]h", name):
        return _SUBCORTEX[nucleus[1]]
    return None
