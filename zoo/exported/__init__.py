"""Models exported from PyTorch. zoo/torch_environment.py runs these in their own environment."""

# First of all: conda's build needs its own libstdc++ loaded before the system's.
import torch  # noqa: F401
