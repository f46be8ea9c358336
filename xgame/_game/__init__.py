"""Training laypeople on messages, and scoring them."""
