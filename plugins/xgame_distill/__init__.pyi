from ._distill import distill as distill
