"""The whole-brain model: Stuart-Landau oscillators coupled by a connectome, linearised."""
