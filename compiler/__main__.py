"""`python -m e2vts.compiler` is `e2vts`, in the form that `torchrun -m` needs."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="e2vts")
