"""One file for each thing that the editor asks. The engine finds them here; no list names them."""
