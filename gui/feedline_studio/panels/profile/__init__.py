"""The Profile panel, and the meters on the canvas."""
