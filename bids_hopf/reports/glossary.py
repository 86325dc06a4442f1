"""The terms that a page defines, below the passage, figure or table that first uses them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """``pattern`` finds its uses. ``meaning`` must not need another term to be understood."""

    name: str
    pattern: str
    meaning: str


TERMS = (
    Term(
        "Damping, and a",
        r"[Dd]amp(ing|ed)\b|oscillator\b|([Mm]ean|own|true|parameter|Hopf) a\b|a [=(]|^a(,|$)",
        "Each region's signal is modelled as an oscillator that noise keeps moving. Damping is how "
        "fast a swing dies away, and the parameter a measures it, per second: the further below "
        "0, the faster. A region whose a is nearer 0 is less damped, and its swings last longer. "
        "Above 0, it would keep swinging by itself.",
    ),
    Term(
        "chi2",
        r"[Cc]hi2\b|[Mm]isfit\b",
        "The misfit of the oscillator model to a region's power spectrum. It is about 1 where the "
        "model describes the spectrum up to chance, and larger where it does not.",
    ),
    Term(
        "PLV",
        r"(PLV|plv)\b|[Pp]hase[- ]locking\b",
        "The phase-locking value: how steadily two regions keep in step, from 0 (not at all) to 1.",
    ),
    Term(
        "MVAR",
        r"(MVAR|mvar)\b",
        "A multivariate autoregressive model: how much one region's signal predicts another's in "
        "the next frame, given all the others. It shows prediction, which need not be cause.",
    ),
    Term(
        "fALFF",
        r"(fALFF|falff)\b",
        "The fractional amplitude of low-frequency fluctuations: the share of a region's "
        "amplitude that lies in the slow band.",
    ),
    Term(
        "Autocorrelation",
        r"[Aa]utocorrelation\b|([Ss]mooth|[Rr]ough)(er)? from frame to frame|Smoothness\b",
        "The correlation of a region's signal with itself one frame later. It is higher where "
        "the signal is smoother.",
    ),
    Term(
        "Typically connected",
        r"typically connected\b",
        "How well a region's whole profile of connections matches the one expected of a control. "
        "A less typical region may have weaker connections, stronger ones, or both.",
    ),
    Term(
        "Partial correlation",
        r"[Pp]artial ?correlation\b",
        "The correlation between two regions that is left once all other regions are accounted "
        "for.",
    ),
    Term(
        "Circuit",
        r"[Cc]ircuit\b",
        "A set of regions chosen before the analysis: those given with --circuit, or else the "
        "regions linked to depression (the amygdala, hippocampus, accumbens and thalamus, and "
        "prefrontal, medial and temporal cortex).",
    ),
    Term(
        "Saliency",
        r"[Ss]aliency\b",
        "How much a region contributes to the decoder's right answer. It shows what the decoder "
        "uses, and not where an effect begins.",
    ),
    Term(
        "Fold",
        r"[Ff]olds?\b",
        "A share of the participants that is tested on a model trained on all the others.",
    ),
    Term(
        "FD",
        r"FD\b",
        "Framewise displacement: how far the head moved from one frame to the next, in mm.",
    ),
    Term(
        "Censored",
        r"[Cc]ensor(ed|ing)\b",
        "Frames that are left out of every estimate, because the head moved, the signal spiked, "
        "the frame was blank or the scanner had not settled.",
    ),
    Term(
        "Coverage",
        r"[Cc]overage\b",
        "The share of a region's voxels that have usable signal.",
    ),
    Term(
        "Degrees of freedom",
        r"[Dd]egrees of freedom\b",
        "The frames that are kept, less one for each nuisance signal that was removed.",
    ),
    Term(
        "Noise fit",
        r"[Nn]oise fits?\b|white noise\b",
        "A region whose signal cannot be told from white noise, in which no frame says anything "
        "about the next. Its fitted dynamics mean little.",
    ),
    Term(
        "QC-FC",
        r"QC-FC\b",
        "For one pair of regions, the correlation across participants between head motion and that "
        "pair's connectivity. It is near 0 if motion has left no trace.",
    ),
    Term(
        "d",
        r"d (=|\[|of -?\d)|^d$|Cohen's d\b",
        "A difference in standard deviations. By convention 0.2 is small, 0.5 medium and 0.8 "
        "large.",
    ),
    Term(
        "rho",
        r"rho\b",
        "Spearman's correlation of two quantities' ranks: 1 if one always rises with the other, -1 "
        "if it always falls, and near 0 if neither.",
    ),
    Term(
        "Mask overlap",
        r"[Mm]ask overlap\b",
        "How well the outline of the scan's brain matches the template's once they are aligned, "
        "from 0 to 1 (Dice's coefficient).",
    ),
    Term(
        "Anatomy match",
        r"[Aa]natomy match\b",
        "The correlation between the scan and the template inside the brain, once aligned.",
    ),
    Term(
        "AUC",
        r"AUC\b",
        "The chance that a case picked at random from one group ranks above one from the other: "
        "0.5 is guessing, and 1 is perfect separation.",
    ),
    Term(
        "Balanced accuracy",
        r"[Bb]alanced accuracy\b",
        "The share of right answers in each class, averaged over the classes.",
    ),
    Term(
        "FDR",
        r"FDR\b|[Ff]alse discovery rate\b",
        "The false discovery rate, a correction for making many tests. Of the results that pass "
        "at 0.05, at most 5% are expected to be false.",
    ),
    Term(
        "FWE",
        r"FWE\b|[Ff]amily-wise\b",
        "The family-wise error, a strict correction for making many tests. At 0.05 there is at "
        "most a 5% chance that even one false result passes.",
    ),
    Term(
        "z-score",
        r"z-scores?\b",
        "The distance from the value expected of a control, in standard deviations. About 95% of "
        "controls lie between -2 and 2.",
    ),
    Term(
        "Centile",
        r"[Cc]entiles?\b",
        "The percentage of controls who score lower.",
    ),
    Term(
        "Held out",
        r"[Hh]eld[- ]out\b",
        "Kept aside while a model was fitted, so that they give a fair check of it.",
    ),
    Term(
        "ICC",
        r"ICC (\[|-?\d)",
        "The intraclass correlation: how well a value repeats when a participant is scanned again, "
        "from 0 (not at all) to 1.",
    ),
    Term(
        "Autoencoder",
        r"[Aa]utoencoder\b",
        "A model that is trained to rebuild the controls' scans. What it rebuilds badly is unlike "
        "them.",
    ),
    Term(
        "Connectome",
        r"[Cc]onnectome\b",
        "A table of how strongly each pair of regions is linked.",
    ),
    Term(
        "Coupled model",
        r"[Cc]oupled model\b",
        "A model of all regions at once, in which each is an oscillator that the regions linked "
        "to it pull on.",
    ),
    Term(
        "G",
        r"G (=|times)|[Gg]lobal coupling\b",
        "The global coupling: how strongly linked regions pull on each other, per second. At 0 "
        "they are independent.",
    ),
)
_USES = {term: re.compile(rf"\b(?:{term.pattern})", re.MULTILINE) for term in TERMS}


class Reader:
    """Goes down one page, and remembers which terms it has met."""

    def __init__(self) -> None:
        self._unmet = dict(_USES)

    def meets(self, text: str) -> list[tuple[str, str]]:
        """The name and meaning of each new term, in the order of the text."""
        found = {
            term: use.start() for term, uses in self._unmet.items() if (use := uses.search(text))
        }
        for term in found:
            del self._unmet[term]
        return [(term.name, term.meaning) for term in sorted(found, key=found.__getitem__)]
