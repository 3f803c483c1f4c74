"""Small networks and their training: the base impact law, and the stages of CLASH."""
