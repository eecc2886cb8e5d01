"""The user's work: opening, saving, autosave and trust."""
