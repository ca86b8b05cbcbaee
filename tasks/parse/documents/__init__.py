"""Readers of PDF, HTML, Markdown, Word and text files, and of tables with a text column."""
