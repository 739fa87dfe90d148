"""MPI parameter selection."""
