"""The parts of the fusion model, and the ranker that joins them."""
