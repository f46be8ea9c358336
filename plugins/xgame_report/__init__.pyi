from ._exports import export as export
