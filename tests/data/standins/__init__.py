"""Stand-ins for the official release and the servers that hold it. The benchmarks use them too."""
