"""The Stuart-Landau oscillator: its simulator and its estimators."""
