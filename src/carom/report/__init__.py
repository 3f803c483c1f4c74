"""Results to self-contained HTML and SVG. Computes nothing but layout."""
