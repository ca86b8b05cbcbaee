"""The published baselines that the papers of the other models compare with."""
