"""The normative analysis: score everyone against the controls, test, write."""
