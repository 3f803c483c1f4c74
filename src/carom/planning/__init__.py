"""Planning strikes on a twin."""
