"""The runs that a group analysis pools, and what the tables say about them."""
