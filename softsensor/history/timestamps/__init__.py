"""The spellings of dates, clock readings and zones."""
