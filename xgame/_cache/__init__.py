"""Results that are kept between runs, and the keys that they stand under."""
