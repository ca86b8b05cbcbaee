"""The `parse` stage: documents, hyperlinks and infoboxes."""
