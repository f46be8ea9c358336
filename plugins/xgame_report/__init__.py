"""The HTML report, and tables and figures for a paper. The HTML parts serve other plugins too."""
