"""The two commands: parse, validate, build settings, call one workflow."""
