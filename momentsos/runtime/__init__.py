"""The machine and a run's share of it: time, memory, threads, processes and Ctrl-C."""
