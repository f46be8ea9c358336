"""Does attention explain anything? After Jain and Wallace, and Wiegreffe and Pinter (2019)."""
