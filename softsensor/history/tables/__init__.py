"""Files, archives, workbooks and frames, as tables of text."""
