"""ConMask: relation-dependent content masking."""
