"""The benchmark harness: see README.md in this folder.

The process that starts the runs never imports NumPy, because a child's peak memory starts from its
parent's. Modules that do (problems, files, jobs, accuracy, peers) are named in strings.
"""
