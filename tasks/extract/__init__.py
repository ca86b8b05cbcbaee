"""The `extract` stage: facts from documents, each with its evidence."""
