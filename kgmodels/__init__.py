"""Models, their trainer and their metrics: the part of kgloom that runs on a GPU node."""
