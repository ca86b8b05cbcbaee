"""The `fetch` stage: local files, downloads and encoders."""
