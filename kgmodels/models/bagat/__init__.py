"""BAGAT: graph attention joined with BERT."""
