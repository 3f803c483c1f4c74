"""Long runs that show carom's figures beside their targets: `python -m benchmarks NAME`."""
