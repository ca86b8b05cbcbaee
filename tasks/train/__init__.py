"""The `train` stage, and bundles that train elsewhere."""
