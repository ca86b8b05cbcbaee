"""The extractor, which reads facts from documents."""
