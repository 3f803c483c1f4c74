"""The public verbs: each joins a computation to its files and its report."""
