"""The pinned address and SHA-256 of every file that a named atlas needs."""

from dataclasses import dataclass

MNI2009, MNI6, FSLR, LABELS = "MNI152NLin2009cAsym", "MNI152NLin6Asym", "fsLR", "labels"
MNI2009_SYMMETRIC = "MNI152NLin2009aSym"  # what raw scans are registered to


@dataclass(frozen=True)
class Source:
    file: str
    url: str
    sha256: str


_GITHUB = "https://raw.githubusercontent.com"
_TIAN = (
    f"{_GITHUB}/yetianmed/subcortex/62751401be0dba587442799748a886d5d87b8364"
    "/Group-Parcellation/3T/Cortex-Subcortex"
)
_ENDINGS = {
    MNI2009: f"_3T_{MNI2009}_2mm.nii.gz",
    MNI6: f"_{MNI6}_2mm.nii.gz",
    FSLR: ".dlabel.nii",
    LABELS: "_label.txt",
}
SCHAEFER_SHA256 = {
    (100, 1): {
        MNI2009: "516e7f83799ff85518b353c85767a4d76de5b14e148fc9e239cda4482dc5c21e",
        MNI6: "c569d92097f389e6f98ae379b75c9d26c2a48b9056fa4cbea9fc3c08e0d32ba0",
        FSLR: "dac3d8b11dfc73348c71bf34770de27a83e24fecc31fa36cf3e23f21e61cc8ee",
        LABELS: "7ef4c82f6fcc3901bef0286af486c586eb91412878c6fcaa7d231a8d345badbc",
    },
    (100, 2): {
        MNI2009: "4165d627597810fa0d0bbff3ab520de2cc81cd28ebdd171fecf031d167c28c45",
        MNI6: "2105ee857cd8af60f6b0c23ead4c31f28472b44e94c99515581f74ad7d721ecc",
        FSLR: "fb4679d988bf8ee5d4ab5a93e65966cec27d35dfb8586e6dc4a18f3e51eef156",
        LABELS: "5afe7f6ac425479ef3163d96eeded7a961257aff4c9c7ffd7c9b84d74fb3bceb",
    },
    (200, 1): {
        MNI2009: "efbfd6f81346ae53520998aa3ac39b3ba2c4a0c4855d7a6892ad28b330f80055",
        MNI6: "22d1ea7759e2152c5f750029ead9c7455753ffbe22c25cc64b9fc812a3e0a94c",
        FSLR: "44ffba7cb6e888081d7cd2a5355e107ba8041764a9e1211cdfbb04bd7f0805a0",
        LABELS: "477781c82aa1a95242afeac3a51c200c31ad5cf5f0f4ecfb8fb5ee775b6cc113",
    },
    (200, 2): {
        MNI2009: "6ee562eb645d2d8b2f00211b86a870327ef3a8f3128d98706b9ad1d260d29b78",
        MNI6: "b7a002de22360014c12b5376ef7c8d711b2ede442ef15e3959724486259df58c",
        FSLR: "934cbe5ac9c7fb6fe6f686bf4a60ef934931f689ed980ca32712849d35c72ee1",
        LABELS: "3e1d352b2b65ba1c76b9847302c2ed0376ecc23884993474172af6af2ed03ee5",
    },
    (400, 1): {
        MNI2009: "f2718ee4ca41a214390435a378438c3bc40c5f557b80ccf23a5505884b0a026b",
        MNI6: "7d39ad7805f078a0481455d74ae9b75292beef3314f74394c22056f3768c00b4",
        FSLR: "43e2029bfa1928dba3e11f411d5520f5b203e6bc5aaa4430d8b34168b86949c7",
    },
    (400, 2): {
        MNI2009: "05e421c68d9ad15d5fa3373ef6dfc70c9f06d658ad79d18fbaeed012c2c44701",
        MNI6: "703d08945b5116af0f91603c96f315c6618d17183e766d0622ecf50f7a00f72a",
        FSLR: "167de13db4912b95f576e705c8519c569b206dff6cb5aed3293568b45de1adc6",
        LABELS: "e3d88e764a96b7a18dc3da2bfec48dc1657fde3b084a4ff199d633455a6e3354",
    },
}

DSURQE_TABLE = Source(
    "DSURQE_40micron_R_mapping.csv",
    f"{_GITHUB}/grandjeanlab/mouse_assymetry/3e42aa22e45eb5409be23595509bf058e39cdb00"
    "/asset/DSURQE_40micron_R_mapping.csv",
    "048a5e3b7d31fc086da01a82a0558c6b02885020ee6d1fa512e91f284a7f1d7f",
)
DSURQE_IMAGE = Source(
    "DSURQE_100micron_labels.nii.gz",
    f"{_GITHUB}/grandjeanlab/awake/b7032594de5d474911b9447a096addd908f548d4"
    "/assets/template/mouse/labels.nii.gz",
    "96971e817c27e4134502e783cb3f9daa88b69fc2d830f5741965173995d9b7fc",
)


def schaefer_source(parcels: int, scale: int, kind: str) -> Source:
    file = f"Schaefer2018_{parcels}Parcels_7Networks_order_Tian_Subcortex_S{scale}{_ENDINGS[kind]}"
    folder = "/MNIvolumetric" if kind in (MNI2009, MNI6) else ""
    return Source(file, f"{_TIAN}{folder}/{file}", SCHAEFER_SHA256[parcels, scale][kind])
