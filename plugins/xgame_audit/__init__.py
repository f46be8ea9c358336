"""Checks that catch cheating explainers, measures beside CSR, and cheats to try them on."""
