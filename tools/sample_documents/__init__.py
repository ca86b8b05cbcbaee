"""Generates the sample documents and their graph. A language model wrote the wording, and all is made up."""
