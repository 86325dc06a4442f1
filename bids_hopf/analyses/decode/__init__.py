"""The decoding analysis: cross-validate or apply a decoder, test, write."""
